#include "capture/waits/wait_timer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "capture/bpf/map_plan.h"
#include "capture/waits/sweep_rest.h"

/* A wait is found within two ticks. They vary, so that they keep step with no program. */
#define TICK_NS (40 * NS_PER_MS)
/* A sleeper can come to pass a filter without running, as when it is moved to a cgroup. */
#define FILTER_SWEEP_NS NS_PER_S
#define MAX_RUN_NS (100 * NS_PER_MS)
/* More than the kernel's buffer, which holds whole records only. */
#define READ_BYTES (MIB)

struct wait_timer {
	const struct capture_options *options;
	struct wait_maps maps;
	_Atomic(uint64_t) due_ns;
	_Atomic(bool) is_running;
	uint64_t swept_ns, rested_ns, missed;
	bool is_sweep_wanted;
	unsigned short random[3];
	uint8_t *buffer;
	uint64_t *emptied_graves; /* by CPU */
};

int wait_timer_new(const struct capture_options *options, struct programs *programs,
		   struct wait_timer **out, struct error *err)
{
	struct wait_maps maps;
	int rc = programs_map_waits(programs, &maps, err);
	if (rc < 0)
		return rc;

	struct wait_timer *timer = *out = xzalloc(sizeof(*timer));
	timer->options = options;
	timer->maps = maps;
	timer->buffer = xmalloc(READ_BYTES);
	timer->emptied_graves = xcalloc(maps.cpu_count, sizeof(*timer->emptied_graves));
	return 0;
}

void wait_timer_choose_cpus(struct wait_timer *timer, const struct cpu_choice *choice)
{
	for (uint32_t cpu = 0; cpu < timer->maps.cpu_count; cpu++)
		timer->maps.cpus[cpu].is_left_out = !choice->is_chosen[cpu];
}

void wait_timer_free(struct wait_timer *timer)
{
	free(timer->buffer);
	free(timer->emptied_graves);
	free(timer);
}

int wait_timer_check_sweeps(const struct wait_timer *timer, struct error *err)
{
	if (timer->maps.sweep_link_fd >= 0)
		return 0;
	return error_unfit(
		err, -ENOTSUP,
		"threads that are already asleep are not shown, and a busy thread's long waits may lack their stacks: finding them needs a kernel with BTF of its own (CONFIG_DEBUG_INFO_BTF), and a seccomp profile that allows faccessat2");
}

void wait_timer_set_weight(struct wait_timer *timer, uint32_t weight)
{
	volatile struct wait_controls *controls = timer->maps.controls;
	uint32_t allowance = MAX(1, map_plan_rate_hz(timer->options) / weight);

	if (!timer->is_running)
		return;
	controls->thread_allowance = allowance;
	controls->cpu_allowance = WAIT_STACKS_PER_SAMPLE * allowance;
	controls->sweep_allowance = WAIT_STACKS_PER_SAMPLE * allowance;
}

void wait_timer_start(struct wait_timer *timer, uint64_t start_ns)
{
	for (uint32_t cpu = 0; cpu < timer->maps.cpu_count; cpu++)
		timer->maps.cpus[cpu].turn_since_ns = start_ns;
	timer->maps.controls->start_ns = start_ns;
	timer->maps.controls->is_first_sweep = true;
	timer->is_running = true;
	wait_timer_set_weight(timer, 1);
	__atomic_store_n(&timer->maps.controls->is_timing, true, __ATOMIC_SEQ_CST);
	timer->due_ns = 0;
}

static uint64_t read_counter(const __u64 *counter)
{
	return __atomic_load_n(counter, __ATOMIC_SEQ_CST);
}

void wait_timer_stop(struct wait_timer *timer)
{
	uint64_t deadline_ns = clock_now_ns() + MAX_RUN_NS;

	timer->is_running = false;
	timer->maps.controls->thread_allowance = 0;
	__atomic_store_n(&timer->maps.controls->cpu_allowance, 0, __ATOMIC_SEQ_CST);
	for (uint32_t cpu = 0; cpu < timer->maps.cpu_count; cpu++) {
		uint64_t begun = read_counter(&timer->maps.cpus[cpu].runs);

		while (read_counter(&timer->maps.cpus[cpu].finished_runs) < begun &&
		       clock_now_ns() < deadline_ns)
			sched_yield();
	}
}

static int read_records(struct cursor records, struct sweep_reader reader)
{
	while (records.left) {
		struct cursor record = cursor_take(&records, cursor_u64(&records));
		int rc = records.failed ? -EBADMSG : reader.on_record(reader.context, record);

		if (rc < 0)
			return rc;
	}
	return reader.on_pause(reader.context);
}

static int sweep(struct wait_timer *timer, bool takes_all, struct sweep_reader reader)
{
	if (timer->maps.sweep_link_fd < 0)
		return 0;

	AUTO(close) int fd = bpf_iter_create(timer->maps.sweep_link_fd);
	int rc = fd < 0 ? fd : 0;

	timer->maps.controls->sweeps_all = takes_all;
	while (rc == 0) {
		ssize_t size = read(fd, timer->buffer, READ_BYTES);

		if (size == 0)
			break;
		if (size > 0)
			rc = read_records(cursor_over(timer->buffer, size), reader);
		else if (errno != EAGAIN && errno != EINTR)
			rc = -errno;
	}
	timer->maps.controls->sweeps_all = false;
	return rc;
}

static int empty_graves(struct wait_timer *timer, struct sweep_reader reader)
{
	int rc = 0;

	for (uint32_t cpu = 0; cpu < timer->maps.cpu_count; cpu++) {
		uint64_t *emptied = &timer->emptied_graves[cpu];

		while (rc == 0 && *emptied < read_counter(&timer->maps.cpus[cpu].graves)) {
			__u64 key = grave_key(cpu, (*emptied)++);
			struct wait_thread thread;

			rc = bpf_map_lookup_elem(timer->maps.threads_fd, &key, &thread)
				     ?: bpf_map_delete_elem(timer->maps.threads_fd, &key)
				     ?: reader.on_record(reader.context,
							 cursor_over(&thread.report,
								     sizeof(thread.report)));
		}
	}
	return rc;
}

/* Returns whether a wait without a stack has outlasted the epoch that ends. */
static bool start_epoch(struct wait_timer *timer)
{
	uint32_t epoch = timer->maps.controls->epoch;
	int64_t unseen = 0;

	for (uint32_t cpu = 0; cpu < timer->maps.cpu_count; cpu++) {
		volatile __s64 *counts = timer->maps.cpus[cpu].unseen;

		unseen += counts[(epoch - 1) % WAIT_EPOCHS];
		counts[(epoch + 1) % WAIT_EPOCHS] = 0;
	}
	__atomic_store_n(&timer->maps.controls->epoch, epoch + 1, __ATOMIC_SEQ_CST);
	return unseen != 0;
}

/* A wait that is asked for by its length is to be found while it lasts. */
static uint64_t tick_ns(struct wait_timer *timer)
{
	uint64_t wanted_ns = timer->options->min_wait_ns / 4 ?: TICK_NS;
	uint64_t least_ns = MIN(MAX(wanted_ns, MIN_SWEPT_WAIT_NS), TICK_NS);

	return least_ns + nrand48(timer->random) % (least_ns / 2);
}

uint64_t wait_timer_due_ns(const struct wait_timer *timer)
{
	return timer->is_running ? timer->due_ns : UINT64_MAX;
}

int wait_timer_tick(struct wait_timer *timer, struct sweep_reader reader)
{
	const struct capture_filter *filter = &timer->options->filter;
	uint64_t now_ns = clock_now_ns();
	uint64_t missed = wait_timer_totals(timer).missed + *timer->maps.sweep_leftovers;
	bool is_first = timer->maps.controls->is_first_sweep;

	timer->due_ns = now_ns + tick_ns(timer);
	timer->is_sweep_wanted |= start_epoch(timer) || is_first || missed != timer->missed;
	timer->missed = missed;
	if (filter->comm_glob_count || filter->cgroup_path_count || filter->containers_only)
		timer->is_sweep_wanted |= now_ns >= timer->swept_ns + FILTER_SWEEP_NS;

	int rc = empty_graves(timer, reader);
	if (rc < 0 || !timer->is_sweep_wanted || now_ns < timer->rested_ns)
		return rc;
	return wait_timer_sweep(timer, reader);
}

int wait_timer_sweep(struct wait_timer *timer, struct sweep_reader reader)
{
	if (!timer->is_running)
		return 0;

	uint64_t now_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	int rc = sweep(timer, timer->maps.controls->is_first_sweep, reader);

	timer->maps.controls->is_first_sweep = false;
	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	timer->is_sweep_wanted = false;
	timer->swept_ns = now_ns;
	timer->rested_ns = sweep_rest_end_ns(timer->rested_ns, now_ns, cpu_ns);
	return rc;
}

int wait_timer_finish(struct wait_timer *timer, struct sweep_reader reader)
{
	int rc = timer->maps.controls->is_timing ? sweep(timer, true, reader) : 0;

	timer->maps.controls->is_timing = false;
	return rc < 0 ? rc : empty_graves(timer, reader);
}

struct wait_cpu wait_timer_totals(const struct wait_timer *timer)
{
	struct wait_cpu total = { 0 };

	for (uint32_t cpu = 0; cpu < timer->maps.cpu_count; cpu++) {
		const struct wait_cpu *counts = &timer->maps.cpus[cpu];

		total.ring_full += read_counter(&counts->ring_full);
		total.taken += read_counter(&counts->taken);
		total.untracked += read_counter(&counts->untracked);
		total.untimed_ns += read_counter(&counts->untimed_ns);
		total.missed += read_counter(&counts->missed);
	}
	return total;
}
