#include "pipeline/sleepers.h"

#include <string.h>
#include <sys/uio.h>

#include "base/memory_budget.h"
#include "base/threads/job.h"
#include "capture/outside/copy.h"
#include "proc/procfs.h"

/* Past these, a copy is put off until its sample is unwound. Most sleepers are still there. */
#define MAX_EARLY_JOBS 1024
#define MAX_EARLY_BYTES (16 * MIB)

/* The sampler's code reads word by word. */
#define LINE_BYTES 512
#define CACHED_LINES 64

struct fetch {
	struct job job;
	struct sleepers sleepers;
	pid_t pid;
	struct sample sample; /* without what it points to */
	bool is_early;

	bool was_tried, had_walk, still_slept;
	uint64_t copied_ns;
	struct event *copy;
};

struct line_cache {
	struct fetch *fetch;
	struct cached_line {
		uint64_t address;
		uint8_t bytes[LINE_BYTES];
	} lines[CACHED_LINES];
};

/* A job that was left behind outlives the recording. */
static atomic_size_t live_jobs, held_bytes;

bool sleepers_is_sleeper(const struct event *event)
{
	return event->type == EVENT_SAMPLE && event->sample.wait.is_swept &&
	       event->sample.user_stack == USER_STACK_COPIED;
}

static size_t read_thread(const struct fetch *fetch, uint64_t address, void *out, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct iovec ours = { out, size }, theirs = { (void *)address, size };
	ssize_t got = process_vm_readv(fetch->sample.tid, &ours, 1, &theirs, 1, 0);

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

static bool find_file(void *context, const struct script_file_key *key, struct script_file *out)
{
	return script_files_find(((struct line_cache *)context)->fetch->sleepers.script_files, key,
				 out);
}

static struct outside_walker walker_for(const struct fetch *fetch, uint64_t variant)
{
	const struct script_file_key key = { outside_program_shape(&fetch->sample.sleeper),
					     variant };

	return script_files_walker(fetch->sleepers.script_files, &key);
}

static void run_fetch(struct job *job)
{
	struct fetch *fetch = CONTAINER_OF(job, struct fetch, job);

	if (fetch->is_early && (held_bytes >= memory_budget_share(16, MAX_EARLY_BYTES) ||
				memory_budget_room() < fetch->sleepers.stack_bytes))
		return;

	AUTO(free) struct line_cache *cache = xmalloc(sizeof(*cache));
	struct outside_thread thread = { .pid = fetch->pid,
					 .sample = &fetch->sample,
					 .stack_bytes = fetch->sleepers.stack_bytes,
					 .copies_deep_stacks = fetch->sleepers.copies_deep_stacks,
					 .wants_lines = fetch->sleepers.wants_lines,
					 .read = read_cached,
					 .find_file = find_file,
					 .context = cache };

	cache->fetch = fetch;
	for (size_t i = 0; i < CACHED_LINES; i++)
		cache->lines[i].address = 0;
	for (size_t i = 0; i < SCRIPT_VARIANTS; i++)
		thread.walkers[i] = walker_for(fetch, i);
	fetch->was_tried = true;
	fetch->had_walk = thread.walkers[0].walk != NULL;
	fetch->copy = outside_copy(&thread);
	held_bytes += fetch->copy ? fetch->copy->size : 0;
	fetch->copied_ns = clock_now_ns();
	fetch->still_slept = procfs_still_sleeps(fetch->pid, fetch->sample.tid,
						 fetch->sample.sleeper.switch_count);
}

static void destroy_fetch(struct job *job)
{
	struct fetch *fetch = CONTAINER_OF(job, struct fetch, job);

	live_jobs--;
	held_bytes -= fetch->copy ? fetch->copy->size : 0;
	event_release(fetch->copy);
	script_files_release(fetch->sleepers.script_files);
	free(fetch);
}

static struct job *new_fetch(const struct sleepers *sleepers, const struct event *event,
			     bool is_early)
{
	struct fetch *fetch = xmalloc(sizeof(*fetch));

	*fetch = (struct fetch){ .sleepers = *sleepers,
				 .pid = event->pid,
				 .sample = event->sample,
				 .is_early = is_early };
	script_files_hold(sleepers->script_files);
	job_init(&fetch->job, JOB_DOMAIN_PROCESS(event->pid), run_fetch, destroy_fetch);
	live_jobs++;
	return &fetch->job;
}

void sleepers_see(const struct sleepers *sleepers, struct event *event)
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
	       (early->still_slept && !early->had_walk && walker_for(early, 0).walk);
}

/* /proc cannot tell a thread that waits for a CPU from one that has it, but the wait's end can. */
static bool ended_after(const struct wait_start *wait, uint64_t time_ns,
			const struct event_list *batch)
{
	vector_for_each(event, batch) {
		if (!*event || (*event)->type != EVENT_WAIT_REPORT)
			continue;

		const struct wait_report *report = &(*event)->wait_report;
		if (report->thread == wait->thread && report->ended_id == wait->id)
			return report->end_ns > time_ns;
	}
	return false;
}

void sleepers_complete(const struct sleepers *sleepers, struct event *event,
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
	if (!fetch || !fetch->copy ||
	    !(fetch->still_slept || ended_after(&event->sample.wait, fetch->copied_ns, batch)))
		return;

	const struct sample *copy = &fetch->copy->sample;
	event->sample.pieces = copy->pieces;
	event->sample.piece_count = copy->piece_count;
	event->sample.capped = copy->capped;
	event->sample.ends_in_hole = copy->ends_in_hole;
	event->sample.may_be_fiber = copy->may_be_fiber;
	event->sample.script = copy->script;
}
