#include "pipeline/sleepers.h"

#include <string.h>
#include <sys/uio.h>

#include "base/memory_budget.h"
#include "base/threads/job.h"
#include "capture/python_remote.h"
#include "proc/procfs.h"
#include "process/outside_copy.h"

/* Past these, a copy is put off until its sample is unwound. Most sleepers are still there. */
#define MAX_EARLY_JOBS 1024
#define MAX_EARLY_BYTES (16 * MIB)

/* The walk of Python frames reads word by word. */
#define LINE_BYTES 512
#define CACHED_LINES 64

struct sleepers {
	struct python_remote *python;
	size_t stack_bytes;
};

struct fetch {
	struct job job;
	struct python_remote *python;
	pid_t pid, tid;
	enum abi abi;
	uint64_t registers[SAMPLE_MAX_REGISTERS];
	struct sleeper sleeper;
	size_t stack_bytes;
	bool is_early;

	bool was_tried, knew_python, still_slept;
	uint64_t copied_ns;
	struct outside_copy stack;
	struct python_copy frames;
};

struct line_cache {
	struct fetch *fetch;
	struct cached_line {
		uint64_t address;
		uint8_t bytes[LINE_BYTES];
	} lines[CACHED_LINES];
};

/* Not in struct sleepers, which a job that was left behind outlives. */
static atomic_size_t live_jobs, held_bytes;

struct sleepers *sleepers_new(size_t stack_bytes, bool wants_lines)
{
	struct sleepers *sleepers = xzalloc(sizeof(*sleepers));

	sleepers->python = python_remote_new(wants_lines);
	sleepers->stack_bytes = stack_bytes;
	return sleepers;
}

void sleepers_free(struct sleepers *sleepers)
{
	python_remote_release(sleepers->python);
	free(sleepers);
}

void sleepers_add_python_file(struct sleepers *sleepers, const struct python_file *file)
{
	python_remote_add_file(sleepers->python, file);
}

bool sleepers_is_sleeper(const struct event *event)
{
	return event->type == EVENT_SAMPLE && event->sample.wait.is_swept &&
	       event->sample.user_stack == USER_STACK_COPIED;
}

static size_t read_thread(void *context, uint64_t address, void *out, size_t size)
{
	const struct fetch *fetch = context;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct iovec ours = { out, size }, theirs = { (void *)address, size };
	ssize_t got = process_vm_readv(fetch->tid, &ours, 1, &theirs, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

static bool read_cached(void *context, uint64_t address, void *out, size_t size)
{
	struct line_cache *cache = context;
	uint64_t offset = address % LINE_BYTES, start = address - offset;
	struct cached_line *line = &cache->lines[address / LINE_BYTES % CACHED_LINES];

	if (!start || size > LINE_BYTES - offset)
		return read_thread(cache->fetch, address, out, size) == size;
	if (line->address != start) {
		line->address = 0;
		if (read_thread(cache->fetch, start, line->bytes, LINE_BYTES) != LINE_BYTES)
			return false;
		line->address = start;
	}
	memcpy(out, line->bytes + offset, size);
	return true;
}

static struct python_program program_of(const struct sleeper *sleeper)
{
	return (struct python_program){ sleeper->exe_bytes, sleeper->start_code, sleeper->end_code,
					sleeper->start_data, sleeper->end_data };
}

static bool runs_known_python(const struct fetch *fetch)
{
	return fetch->abi != ABI_I386 &&
	       python_remote_knows(fetch->python, program_of(&fetch->sleeper));
}

static void walk_python(struct fetch *fetch, const struct outside_thread *thread)
{
	AUTO(free) struct line_cache *cache = xzalloc(sizeof(*cache));
	uint64_t sp = outside_thread_sp(thread);
	const struct python_target target = {
		.read = read_cached,
		.context = cache,
		.program = program_of(&fetch->sleeper),
		.thread_pointer = fetch->sleeper.thread_pointer,
		.sp = sp,
		.stack_bytes = outside_thread_stack_bytes(thread, sp),
		.is_only_thread = fetch->sleeper.is_only_thread,
	};

	cache->fetch = fetch;
	fetch->frames = python_remote_walk(fetch->python, &target);
}

static void run_fetch(struct job *job)
{
	struct fetch *fetch = CONTAINER_OF(job, struct fetch, job);
	const struct outside_thread thread = { .read = read_thread,
					       .context = fetch,
					       .abi = fetch->abi,
					       .registers = fetch->registers,
					       .thread_pointer = fetch->sleeper.thread_pointer,
					       .main_stack_top = fetch->sleeper.start_stack,
					       .max_bytes = fetch->stack_bytes };

	if (fetch->is_early && (held_bytes >= memory_budget_share(16, MAX_EARLY_BYTES) ||
				memory_budget_room() < fetch->stack_bytes))
		return;
	fetch->was_tried = true;
	fetch->knew_python = runs_known_python(fetch);
	fetch->stack = outside_copy_take(&thread);
	if (fetch->knew_python)
		walk_python(fetch, &thread);
	held_bytes += fetch->stack.bytes + fetch->frames.bytes;
	fetch->copied_ns = clock_now_ns();
	fetch->still_slept =
		procfs_still_sleeps(fetch->pid, fetch->tid, fetch->sleeper.switch_count);
}

static void destroy_fetch(struct job *job)
{
	struct fetch *fetch = CONTAINER_OF(job, struct fetch, job);

	live_jobs--;
	held_bytes -= fetch->stack.bytes + fetch->frames.bytes;
	outside_copy_done(&fetch->stack);
	free(fetch->frames.memory);
	python_remote_release(fetch->python);
	free(fetch);
}

static struct job *new_fetch(struct sleepers *sleepers, const struct event *event, bool is_early)
{
	struct fetch *fetch = xmalloc(sizeof(*fetch));

	*fetch = (struct fetch){ .python = python_remote_hold(sleepers->python),
				 .pid = event->pid,
				 .tid = event->sample.tid,
				 .abi = event->sample.abi,
				 .sleeper = event->sample.wait.sleeper,
				 .stack_bytes = sleepers->stack_bytes,
				 .is_early = is_early };
	memcpy(fetch->registers, event->sample.registers, sizeof(fetch->registers));
	job_init(&fetch->job, JOB_DOMAIN_PROCESS(event->pid), run_fetch, destroy_fetch);
	live_jobs++;
	return &fetch->job;
}

void sleepers_see(struct sleepers *sleepers, struct event *event)
{
	if (event->early_job || live_jobs >= MAX_EARLY_JOBS)
		return;
	event->early_job = new_fetch(sleepers, event, true);
	job_start(event->early_job);
}

/* NULL unless it has run. */
static const struct fetch *result_of(struct job *job)
{
	return job && job_wait(job) == 0 ? CONTAINER_OF(job, struct fetch, job) : NULL;
}

static bool is_worth_repeating(const struct fetch *early)
{
	return !early || !early->was_tried ||
	       (early->still_slept && !early->knew_python && runs_known_python(early));
}

/* /proc cannot tell a thread that waits for a CPU from one that has it, but the wait's end can. */
static bool ended_after(const struct wait_start *wait, uint64_t time_ns,
			const struct event_list *batch)
{
	vector_for_each(event, batch) {
		const struct wait_report *report = &(*event)->wait_report;

		if ((*event)->type == EVENT_WAIT_REPORT && report->thread == wait->thread &&
		    report->ended_id == wait->id)
			return report->end_ns > time_ns;
	}
	return false;
}

void sleepers_complete(struct sleepers *sleepers, struct event *event,
		       const struct event_list *batch)
{
	const struct fetch *fetch = result_of(event->early_job);

	if (is_worth_repeating(fetch)) {
		struct job *job = new_fetch(sleepers, event, false);
		const struct fetch *late = result_of(job);

		if (late && late->still_slept) {
			job_release(event->early_job);
			event->early_job = job;
			fetch = late;
		} else {
			job_release(job);
		}
	}
	if (!fetch || !fetch->was_tried ||
	    !(fetch->still_slept || ended_after(&event->sample.wait, fetch->copied_ns, batch)))
		return;
	event->sample.pieces = fetch->stack.pieces.items;
	event->sample.piece_count = fetch->stack.pieces.count;
	event->sample.capped = fetch->stack.capped;
	event->sample.python = fetch->frames.stack;
}
