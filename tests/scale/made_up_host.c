#include "made_up_host.h"

#include "base/cleanup.h"
#include "base/clock.h"

#define FIRST_PID (PID_LIMIT + 1)
#define DEPTH 24
#define KERNEL_DEPTH 8
#define IN_KERNEL_ONE_IN 4
/* About what fills a quarter of some ring, which wakes the reader. */
#define SAMPLES_PER_TURN 64
#define START_MAPPINGS_PER_TURN 256
#define START_TURN_NS (2 * NS_PER_MS)
#define UNUSED_LIBRARIES_TOP UINT64_C(0x100000000000)

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static void read_kernel_addresses(struct made_up_host *host)
{
	AUTO(fclose) FILE *kallsyms = fopen("/proc/kallsyms", "re");
	char line[1024];

	/* What comes later was freed after the boot. */
	while (kallsyms && fgets(line, sizeof(line), kallsyms) && !strstr(line, " _etext\n")) {
		uint64_t address = strtoull(line, NULL, 16);

		if (address && (strstr(line, " T vfs_") || strstr(line, " T tcp_")))
			vector_push(&host->kernel_addresses, address + 1);
	}
}

void made_up_host_init(struct made_up_host *host, struct host_shape shape,
		       const struct libraries *libraries)
{
	*host = (struct made_up_host){ .shape = shape,
				       .libraries = libraries,
				       .sample_ring_count = howmany(shape.cpus, CPUS_PER_RING),
				       .last_pid = FIRST_PID,
				       .now_ns = clock_now_ns() };
	host->side_band_rings = xcalloc(shape.cpus, sizeof(struct raw_ring));
	host->sample_rings = xcalloc(host->sample_ring_count, sizeof(struct raw_ring));
	read_kernel_addresses(host);
}

void made_up_host_done(struct made_up_host *host)
{
	for (unsigned int i = 0; i < host->shape.cpus; i++)
		vector_done(&host->side_band_rings[i]);
	for (unsigned int i = 0; i < host->sample_ring_count; i++)
		vector_done(&host->sample_rings[i]);
	free(host->side_band_rings);
	free(host->sample_rings);
	vector_done(&host->lifecycle_ring);
	vector_done(&host->processes);
	vector_done(&host->kernel_addresses);
}

static uint64_t time_of_next_event(struct made_up_host *host)
{
	host->other_events++;
	return ++host->now_ns;
}

static void announce(struct made_up_host *host, enum lifecycle_type type,
		     struct made_up_process process, pid_t parent_pid)
{
	raw_ring_add_lifecycle(&host->lifecycle_ring,
			       &(struct lifecycle_record){ .time_ns = time_of_next_event(host),
							   .start_time_ns = process.start_time_ns,
							   .type = type,
							   .pid = process.pid,
							   .tid = process.pid,
							   .parent_pid = parent_pid,
							   .exec_count = 1,
							   .selected = 1,
							   .comm = "replay" });
}

/* Its first few libraries are those that it runs. The rest go downwards, as mmap() puts them. */
static struct mapping_event mapping_of(const struct made_up_host *host,
				       struct made_up_process process, size_t index)
{
	const struct libraries *libraries = host->libraries;
	struct library_file file =
		libraries->files.items[(process.program + index) % host->shape.files];
	struct mapping_event mapping = libraries->loaded[index % LOADED_COUNT].text;

	if (index >= LOADED_COUNT) {
		uint64_t size = mapping.end - mapping.start;

		mapping.start = UNUSED_LIBRARIES_TOP - index * MIB;
		mapping.end = mapping.start + size;
	}
	mapping.tid = process.pid;
	mapping.path = file.path;
	mapping.device = file.device;
	mapping.inode = file.inode;
	return mapping;
}

static struct made_up_process start_process(struct made_up_host *host, pid_t parent_pid)
{
	struct made_up_process child = { ++host->last_pid, host->now_ns,
					 next_random(&host->random) % host->shape.files };
	struct raw_ring *ring = &host->side_band_rings[child.pid % host->shape.cpus];

	announce(host, LIFECYCLE_FORK, child, parent_pid);
	raw_ring_add_exec_begin(ring, child.pid, time_of_next_event(host));
	for (size_t i = 0; i < host->shape.mappings; i++) {
		struct mapping_event mapping = mapping_of(host, child, i);

		raw_ring_add_mapping(ring, &mapping, time_of_next_event(host));
		if (i == 0)
			announce(host, LIFECYCLE_EXEC, child, 0);
	}
	return child;
}

bool made_up_host_start_processes(struct made_up_host *host)
{
	for (size_t mappings = 0;
	     mappings < START_MAPPINGS_PER_TURN && host->processes.count < host->shape.processes;
	     mappings += host->shape.mappings) {
		struct made_up_process process = start_process(host, host->last_pid);

		vector_push(&host->processes, process);
	}
	host->now_ns += START_TURN_NS;
	return host->processes.count < host->shape.processes;
}

static struct made_up_process *choose_process(struct made_up_host *host)
{
	return &host->processes.items[next_random(&host->random) % host->processes.count];
}

static void replace_a_process(struct made_up_host *host)
{
	struct made_up_process *process = choose_process(host);
	struct made_up_process child = start_process(host, process->pid);

	announce(host, LIFECYCLE_EXIT, *process, 0);
	*process = child;
}

struct sampled_route {
	struct route steps[DEPTH + 1];
	struct raw_ring *ring;
	struct raw_sample *sample;
};

/* The end of each route: samples its caller, as it will be on return. */
static int interrupt(const struct route *rest)
{
	const struct sampled_route *route = (const void *)(rest - (DEPTH + 1));

	route->sample->pc = (uintptr_t)__builtin_return_address(0);
	route->sample->sp = __builtin_dwarf_cfa();
	raw_ring_add_sample(route->ring, route->sample);
	return 0;
}

__attribute__((noinline)) static void run_route(const struct libraries *libraries,
						const struct sampled_route *route)
{
	route->sample->stack_top = __builtin_dwarf_cfa();
	libraries->loaded[0].start.call(route->steps);
	route->sample->stack_top = NULL;
}

static void take_sample(struct made_up_host *host, uint32_t cpu)
{
	const struct made_up_process *process = choose_process(host);
	uint64_t stacks_each = host->shape.stacks / host->shape.files;
	uint64_t stack_seed =
		process->program * stacks_each + next_random(&host->random) % stacks_each;
	uint64_t checksum = 0;
	bool in_kernel = host->kernel_addresses.count && stack_seed % IN_KERNEL_ONE_IN == 0;
	uint64_t kernel_frames[KERNEL_DEPTH];
	struct raw_sample sample = {
		.head = { .time_ns = host->now_ns,
			  .start_time_ns = process->start_time_ns,
			  .pid = process->pid,
			  .tid = process->pid,
			  .cpu = cpu,
			  .exec_count = 1,
			  .comm = "replay",
			  .thread_comm = "replay",
			  .user_stack = RECORD_STACK_COPIED,
			  .in_kernel = in_kernel },
		.kernel_frames = { kernel_frames, in_kernel ? KERNEL_DEPTH : 0, .cut = false },
	};
	struct sampled_route route = { .steps[DEPTH].call = interrupt,
				       .ring = &host->sample_rings[cpu / CPUS_PER_RING],
				       .sample = &sample };

	for (size_t i = 0; i < DEPTH; i++) {
		unsigned int step = next_random(&stack_seed) % STEP_COUNT;

		route.steps[i] = host->libraries->loaded[i * LOADED_COUNT / DEPTH].steps[step];
		checksum = tally_add_step(checksum, step);
	}
	for (size_t i = 0; in_kernel && i < KERNEL_DEPTH; i++)
		kernel_frames[i] =
			host->kernel_addresses
				.items[next_random(&stack_seed) % host->kernel_addresses.count];
	run_route(host->libraries, &route);
	host->tally.samples++;
	host->tally.with_kernel_frames += in_kernel;
	host->tally.checksum += checksum;
}

void made_up_host_run(struct made_up_host *host)
{
	const struct host_shape *shape = &host->shape;

	for (int i = 0; i < SAMPLES_PER_TURN; i++) {
		host->now_ns += NS_PER_S / shape->frequency_hz / shape->cpus;
		take_sample(host, next_random(&host->random) % shape->cpus);
		if (next_random(&host->random) % shape->frequency_hz < EXECS_PER_CPU_SECOND)
			replace_a_process(host);
	}
}
