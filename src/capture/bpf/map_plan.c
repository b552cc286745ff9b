#include "capture/bpf/map_plan.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/io/small_file.h"
#include "capture/bpf/comm_glob.h"
#include "capture/host/cgroup.h"
#include "capture/host/cpus.h"

#define TYPICAL_COPY_BYTES (4 * KIB)
#define TYPICAL_CHAIN_BYTES 512
#define MIN_RING_BYTES (256 * KIB)
#define MAX_RING_BYTES (8 * MIB)
#define PROBE_RINGS_BYTES (16 * MIB)
#define MAX_PROBE_RING_BYTES (4 * MIB)
/* A hundred forks, execs and exits. */
#define LIFECYCLE_BYTES_PER_CPU (8 * KIB)
#define MAX_REPEAT_ENTRIES 16384
/* A preallocated hash map's element, with the kernel's own fields and its bucket. */
#define REPEAT_ENTRY_BYTES 96
/* Each CPU takes so many free entries of an LRU map. Once none are left, live ones are evicted. */
#define LRU_ENTRIES_PER_CPU 128
#define SCRIPT_FILE_BYTES (REPEAT_ENTRY_BYTES + sizeof(struct script_file))
#define SCRIPT_SET_BYTES ((SCRIPT_SENT_SLOTS + SCRIPT_HINT_SLOTS) * sizeof(__u64))
#define MIN_SPARE_THREADS 4096
#define MAX_SPARE_THREADS 16384
#define SPARE_THREADS_ONE_IN 8 /* of the memory that we may use */
#define MAX_WAIT_THREADS 262144
#define WAIT_THREAD_BYTES (REPEAT_ENTRY_BYTES + sizeof(struct wait_thread))
#define WAIT_SECTION_BYTES                                               \
	(2 * sizeof(struct section) + sizeof(struct wait_start_record) + \
	 sizeof(struct sleeper_record) + sizeof(struct section) + sizeof(struct user_registers))
#define HEAP_THREADS 4096 /* that are in an allocator, or have lately been */
#define HEAP_SECTION_BYTES (sizeof(struct section) + sizeof(struct heap_change_record))
#define MEMORY_SECTION_HEADER_BYTES (sizeof(struct section) + sizeof(__u64))

static int plan_filters(const struct capture_filter *filter, struct settings *settings,
			struct error *err)
{
	settings->by_pid = filter->pid_count > 0;
	settings->by_thread = filter->tid_count > 0;
	settings->by_comm = filter->comm_glob_count > 0;
	settings->by_container = filter->containers_only;

	if (filter->cgroup_path_count > MAX_CGROUP_FILTERS)
		return error_usage(err, -E2BIG,
				   "--cgroup: at most %d can be given; name a parent of them",
				   MAX_CGROUP_FILTERS);
	for (size_t i = 0; i < filter->cgroup_path_count; i++) {
		int rc = cgroup_resolve(filter->cgroup_paths[i], &settings->cgroups[i], err);
		if (rc < 0)
			return rc;
	}
	settings->cgroup_count = (__u8)filter->cgroup_path_count;
	return comm_glob_compile(filter->comm_globs, filter->comm_glob_count, &settings->comm_globs,
				 err);
}

size_t map_plan_native_record_bytes(const struct settings *settings)
{
	size_t chain = sizeof(struct section) + settings->chain_bytes;
	size_t common =
		sizeof(struct sample_record) + sizeof(struct section) + CGROUP_NAME_SIZE + chain;

	if (settings->frame_pointers || settings->kernel_only)
		return common + chain;

	/* Two stacks, each with its red zone and a partial page at either end. */
	size_t steps = settings->stack_bytes / COPY_STEP_BYTES + 6;
	return common + sizeof(struct section) + sizeof(struct user_registers) +
	       settings->stack_bytes + 256 + steps * MEMORY_SECTION_HEADER_BYTES +
	       MAX_FRAME_RECORDS * (MEMORY_SECTION_HEADER_BYTES + 2 * sizeof(__u64));
}

static uint32_t ring_bytes_for(size_t wanted)
{
	size_t bytes = MIN_RING_BYTES;

	while (bytes < MIN(wanted, MAX_RING_BYTES))
		bytes *= 2;
	return (uint32_t)bytes;
}

/* Room for a quarter of a second of typical samples, and for several of the largest. */
static uint32_t ring_bytes(const struct settings *settings, uint64_t samples_per_second)
{
	size_t typical = settings->frame_pointers ? TYPICAL_CHAIN_BYTES : TYPICAL_COPY_BYTES;
	size_t wanted =
		MAX(samples_per_second * typical / 4, 8 * map_plan_native_record_bytes(settings));

	return ring_bytes_for(wanted);
}

uint64_t map_plan_rate_hz(const struct capture_options *options)
{
	return options->period ? 1000 : options->frequency_hz;
}

/* Older kernels cannot allocate within the scheduler, so the host gets room to double. */
static uint32_t wait_thread_entries(const struct capture_options *options)
{
	uint64_t threads = cpus_count_threads().all;
	uint64_t memory_bytes = options->max_memory_bytes ?: cgroup_own_memory_limit();
	uint64_t spare = memory_bytes / SPARE_THREADS_ONE_IN / WAIT_THREAD_BYTES;

	return MIN(MAX(MIN_SPARE_THREADS, MIN(spare, MAX_SPARE_THREADS)) + 2 * threads,
		   MAX_WAIT_THREADS);
}

static void plan_waits(const struct capture_options *options, struct map_plan *plan)
{
	struct settings *settings = &plan->settings;

	plan->samples_cpu = options->mode != MODE_OFF_CPU;
	plan->builder_count = plan->cpu_count;
	plan->wait_cpu_entries = plan->wait_thread_entries = 1;
	if (!capture_mode_has_waits(options->mode))
		return;

	settings->times_waits = true;
	settings->takes_wakers = options->wants_wakers;
	settings->own_pid = getpid();
	settings->record_capacity += WAIT_SECTION_BYTES;
	settings->first_switch_builder = plan->samples_cpu ? plan->cpu_count : 0;
	settings->sweep_builder = settings->first_switch_builder + plan->cpu_count;
	plan->builder_count = settings->sweep_builder + 1;
	plan->wait_cpu_entries = plan->cpu_count;
	plan->wait_thread_entries = wait_thread_entries(options);
}

/* Calls come in bursts, but their rate is limited for the whole host. */
static void plan_probe(const struct capture_options *options, struct map_plan *plan)
{
	struct settings *settings = &plan->settings;

	plan->samples_cpu = false;
	plan->ring_bytes = MAX(
		ring_bytes(settings, 0),
		ring_bytes_for(MIN(PROBE_RINGS_BYTES / plan->ring_count, MAX_PROBE_RING_BYTES)));
	settings->own_pid = getpid();
	settings->probe_kind = plan->probe.kind;
	settings->probe_period = (__u32)MAX(1, options->period);
	settings->syscall_number = plan->probe.syscall_number;
}

static void plan_heap(const struct capture_options *options, struct map_plan *plan)
{
	struct settings *settings = &plan->settings;

	settings->probe_period = 1;
	settings->heap_distance = options->period;
	plan->heap_call_entries = HEAP_THREADS + LRU_ENTRIES_PER_CPU * plan->cpu_count;
}

int map_plan_make(const struct capture_options *options, int cpu_count, struct map_plan *plan,
		  struct error *err)
{
	struct settings *settings = &plan->settings;
	int64_t depth = small_file_number("/proc/sys/kernel/perf_event_max_stack", 127);
	uint64_t frequency_hz = map_plan_rate_hz(options);

	memset(plan, 0, sizeof(*plan));
	int rc = plan_filters(&options->filter, settings, err);
	if (rc == 0)
		rc = probe_event_of(options, &plan->probe, err);
	if (rc < 0)
		return rc;

	settings->frame_pointers = options->unwind == UNWIND_FRAME_POINTERS;
	settings->may_read_user_memory = !options->avoids_user_reads;
	settings->user_only = options->user_only;
	settings->kernel_only = options->kernel_only;
	settings->include_idle = options->include_idle;
	settings->wants_lines = options->wants_lines;
	settings->wants_services = options->wants_services;
	settings->counts_repeats = settings->frame_pointers && !options->wants_times;
	settings->min_wait_ns = options->min_wait_ns;
	settings->stack_bytes = roundup(options->stack_bytes, sizeof(__u64));
	settings->chain_bytes = sizeof(__u64) * MAX(1, MIN(depth, MAX_CHAIN_FRAMES));
	settings->key_seed = hash_bytes("", 0);
	settings->record_capacity = map_plan_native_record_bytes(settings);
	if (!settings->frame_pointers && !settings->kernel_only)
		settings->record_capacity += SCRIPT_RECORD_BYTES;
	if (options->mode == MODE_HEAP)
		settings->record_capacity += HEAP_SECTION_BYTES;

	plan->cpu_count = (uint32_t)cpu_count;
	plan_waits(options, plan);
	plan->builder_bytes = offsetof(struct record_builder, record) + settings->record_capacity +
			      RECORD_SLACK_BYTES;
	plan->ring_count = howmany(cpu_count, CPUS_PER_RING);
	uint64_t stacks_per_sample =
		plan->samples_cpu +
		(settings->times_waits + settings->takes_wakers) * WAIT_STACKS_PER_SAMPLE;
	plan->ring_bytes = ring_bytes(settings, stacks_per_sample * frequency_hz *
							MIN(cpu_count, CPUS_PER_RING));
	if (plan->probe.kind)
		plan_probe(options, plan);
	if (options->mode == MODE_HEAP)
		plan_heap(options, plan);
	settings->wake_bytes = plan->ring_bytes / 4;
	settings->deep_ring_bytes = options->copies_deep_stacks ? plan->ring_bytes / 4 * 3 : 0;
	plan->lifecycle_ring_bytes = ring_bytes_for(cpu_count * LIFECYCLE_BYTES_PER_CPU);
	plan->repeat_entries = settings->counts_repeats
				       ? MIN(2 * frequency_hz * cpu_count, MAX_REPEAT_ENTRIES)
				       : 1;
	plan->thread_entries = 2 * options->filter.tid_count + 1;
	plan->script_file_entries = SCRIPT_MAX_FILES + LRU_ENTRIES_PER_CPU * plan->cpu_count;
	return 0;
}

static size_t heap_bytes(const struct map_plan *plan)
{
	return plan->heap_call_entries * (REPEAT_ENTRY_BYTES + sizeof(struct heap_call)) +
	       (plan->heap_call_entries ? HEAP_MAX_LIVE_BLOCKS * REPEAT_ENTRY_BYTES : 0);
}

size_t map_plan_bytes(const struct map_plan *plan)
{
	return heap_bytes(plan) + (size_t)plan->builder_count * plan->builder_bytes +
	       plan->cpu_count * sizeof(struct cpu_counters) +
	       plan->wait_cpu_entries * sizeof(struct wait_cpu) +
	       plan->wait_thread_entries * WAIT_THREAD_BYTES +
	       (size_t)plan->ring_count * plan->ring_bytes + plan->lifecycle_ring_bytes +
	       2 * (size_t)plan->repeat_entries * REPEAT_ENTRY_BYTES +
	       (size_t)(1 + plan->settings.by_pid) * PID_LIMIT / 8 +
	       plan->script_file_entries * SCRIPT_FILE_BYTES + SCRIPT_SET_BYTES +
	       CODE_WATCHES * sizeof(struct code_watch) +
	       THREAD_GAP_SLOTS * sizeof(struct thread_gaps);
}
