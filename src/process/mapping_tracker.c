#include "process/mapping_tracker.h"

#include "base/threads/thread.h"

#define SNAPSHOT_INTERVAL_NS NS_PER_S

void mapping_tracker_init(struct mapping_tracker *tracker, struct file_store *store,
			  struct lookahead *lookahead)
{
	*tracker = (struct mapping_tracker){ .store = store, .lookahead = lookahead };
	pthread_mutex_init(&tracker->refresh_lock, NULL);
}

void mapping_tracker_done(struct mapping_tracker *tracker)
{
	pthread_mutex_destroy(&tracker->refresh_lock);
}

void mapping_tracker_drop_early_read(struct process *process)
{
	if (process->early_snapshot)
		job_release(&TAKE(process->early_snapshot)->job);
}

static void add_region(struct mapping_tracker *tracker, struct process *process,
		       struct region region)
{
	tracker->grown_bytes += address_space_map(&process->space, region);
	process->mappings_added++;
	process->files_added += region.claim != NULL;
	process->has_put_off_files |= region.claim && region.claim->is_put_off;
	process->unmap_urgency = UNMAP_URGENCY_UNKNOWN;
}

void mapping_tracker_forget(struct process *process)
{
	mapping_tracker_drop_early_read(process);
	address_space_clear(&process->space);
	process->knows_moved_text = false;
	job_release(TAKE(process->unmap_look));
	process->knows_all_mappings = false;
	process->has_inherited_files = false;
	process->awaits_executable = false;
}

static void end_flood(struct process *process)
{
	process->blurred_until_ns = process->hidden_start = process->hidden_end = 0;
}

void mapping_tracker_end_program(struct process *process)
{
	process->next_snapshot_ns = 0;
	process->text_watch = (struct text_watch){ 0 };
	end_flood(process);
	file_claim_release(TAKE(process->executable));
	mapping_tracker_forget(process);
}

static bool wait_for_snapshot(struct snapshot *snapshot)
{
	return job_wait(&snapshot->job) >= 0 && snapshot->rc >= 0;
}

static bool is_copy(const struct region *region)
{
	return region->is_copy;
}

static bool may_be_copy(const struct region *region)
{
	return region->may_be_copy;
}

/* What is known of moved text stays, unless the snapshot has compared it again. */
static void adopt_region(struct mapping_tracker *tracker, struct process *process,
			 const struct snapshot *snapshot, struct region region)
{
	bool was_compared = snapshot->seeks_moved_text && !snapshot->is_undecided;

	if (region.may_be_copy && !was_compared &&
	    address_space_has_within(process->space, region.start, region.end, is_copy))
		return;
	if (region.may_be_copy && !snapshot->seeks_moved_text)
		region.may_be_copy = address_space_has_within(process->space, region.start,
							      region.end, may_be_copy);
	add_region(tracker, process, region);
}

static void adopt_snapshot(struct mapping_tracker *tracker, struct process *process,
			   const struct snapshot *snapshot)
{
	if (address_space_is_full(process->space)) {
		address_space_clear(&process->space);
		process->text_watch.is_wanted = true;
	}
	vector_for_each(region, &snapshot->regions)
		adopt_region(tracker, process, snapshot, *region);
	process->knows_moved_text |= snapshot->seeks_moved_text;
	if (snapshot->seeks_moved_text)
		text_watch_note_look(&process->text_watch, snapshot->is_undecided,
				     snapshot->finished_ns);
	if (!process->executable)
		process->executable = file_claim_hold(snapshot->executable);
	process->knows_all_mappings = true;
	process->has_inherited_files = false;
}

/* Returns 0, or the time of the first sample for which another try could succeed. */
static uint64_t take_snapshot(struct mapping_tracker *tracker, struct process *process,
			      struct snapshot *snapshot, uint64_t time_ns)
{
	if (!wait_for_snapshot(snapshot))
		return clock_now_ns();

	uint64_t retry_ns = lookahead_rewind(tracker->lookahead, snapshot, time_ns);

	LOCK_SCOPE(&tracker->refresh_lock);
	if (!retry_ns)
		adopt_snapshot(tracker, process, snapshot);
	return retry_ns;
}

static bool may_refresh(const struct mapping_tracker *tracker, const struct process *process,
			uint64_t time_ns)
{
	uint64_t due_ns = MIN(process->next_snapshot_ns, process->blurred_until_ns ?: UINT64_MAX);

	return time_ns >= MAX(due_ns, tracker->gap_end_ns) && !process->has_exited;
}

bool mapping_tracker_read_early(struct mapping_tracker *tracker, struct process *process,
				uint64_t time_ns)
{
	if (process->knows_all_mappings || process->early_snapshot ||
	    !may_refresh(tracker, process, time_ns))
		return false;
	process->early_snapshot = snapshot_start(tracker->store, process->pid);
	return true;
}

bool mapping_tracker_preload(struct mapping_tracker *tracker, struct process *process,
			     struct root_id *root)
{
	struct snapshot *snapshot = snapshot_start(tracker->store, process->pid);
	AUTO(job_release) struct job *job = &snapshot->job;

	/* No events reach the lookahead yet, so waiting for them would only delay the start. */
	if (!wait_for_snapshot(snapshot))
		return false;
	adopt_snapshot(tracker, process, snapshot);
	*root = snapshot->root;
	return true;
}

void mapping_tracker_discover(struct mapping_tracker *tracker, struct process *process,
			      const struct event *discovery)
{
	take_snapshot(tracker, process, CONTAINER_OF(discovery->early_job, struct snapshot, job),
		      discovery->time_ns);
}

static bool refresh(struct mapping_tracker *tracker, struct process *process, uint64_t time_ns,
		    bool seeks_moved_text)
{
	/* One that is older than the sample would bring back mappings that are gone. */
	if (process->early_snapshot && process->early_snapshot->started_ns < time_ns)
		mapping_tracker_drop_early_read(process);
	if (!may_refresh(tracker, process, time_ns))
		return false;

	struct snapshot *snapshot = TAKE(process->early_snapshot);

	if (!snapshot)
		snapshot = (seeks_moved_text ? snapshot_start
					     : snapshot_start_plain)(tracker->store, process->pid);

	AUTO(job_release) struct job *job = &snapshot->job;
	uint64_t retry_ns = take_snapshot(tracker, process, snapshot, time_ns);

	process->next_snapshot_ns = retry_ns ?: clock_now_ns() + SNAPSHOT_INTERVAL_NS;
	if (time_ns >= process->blurred_until_ns)
		end_flood(process);
	else
		process->knows_all_mappings = false;
	return !retry_ns;
}

bool mapping_tracker_refresh(struct mapping_tracker *tracker, struct process *process,
			     uint64_t time_ns)
{
	return refresh(tracker, process, time_ns, !process->knows_moved_text);
}

static bool may_seek_moved_text(const struct mapping_tracker *tracker,
				const struct process *process, const struct event *sample)
{
	return text_watch_has_doubt(&process->text_watch, process->space, &sample->sample) &&
	       sample->time_ns >= MAX(tracker->gap_end_ns, process->text_watch.next_look_ns) &&
	       !process->has_exited;
}

static void seek_moved_text(struct mapping_tracker *tracker, struct process *process,
			    uint64_t time_ns)
{
	process->text_watch.awaits_move = false;
	process->next_snapshot_ns = 0;
	if (!refresh(tracker, process, time_ns, true))
		text_watch_note_look(&process->text_watch, true, clock_now_ns());
}

bool mapping_tracker_needs_reading(const struct mapping_tracker *tracker,
				   const struct process *process, const struct event *sample)
{
	return (!process->knows_all_mappings && may_refresh(tracker, process, sample->time_ns)) ||
	       may_seek_moved_text(tracker, process, sample);
}

void mapping_tracker_read_for(struct mapping_tracker *tracker, struct process *process,
			      const struct event *sample)
{
	if (!process->knows_all_mappings)
		mapping_tracker_refresh(tracker, process, sample->time_ns);
	if (may_seek_moved_text(tracker, process, sample))
		seek_moved_text(tracker, process, sample->time_ns);
}

static bool is_file_within(const void *context, const struct region *region)
{
	const struct mapping_event *blur = context;

	return region->claim && region->start < blur->end && blur->start < region->end;
}

static bool is_region_of(const void *blur, const struct region *region)
{
	return region->start == ((const struct mapping_event *)blur)->start;
}

/* A blur is taken for generated code, unless a file may lie in it. Then nothing is known there. */
static void apply_blur(struct mapping_tracker *tracker, struct process *process,
		       const struct mapping_event *blur)
{
	if (blur->inode || address_space_has(process->space, is_file_within, blur)) {
		process->hidden_start = MIN(process->hidden_start ?: blur->start, blur->start);
		process->hidden_end = MAX(process->hidden_end, blur->end);
	}
	add_region(tracker, process, region_of_mapping(blur, NULL));
	if (blur->start < process->hidden_end && process->hidden_start < blur->end)
		address_space_remove(&process->space, is_region_of, blur);
	process->knows_all_mappings = false;
	process->blurred_until_ns = MAX(process->blurred_until_ns, blur->blurred_until_ns);
}

static void apply_region(struct mapping_tracker *tracker, struct process *process,
			 const struct event *event, struct file_claim *claim)
{
	struct region region = region_of_mapping(&event->mapping, claim);

	region.may_be_copy = text_watch_see(&process->text_watch, process->space, &event->mapping);
	add_region(tracker, process, region);
	if (!moved_text_is_likely(&event->mapping) || !text_watch_is_eager(&process->text_watch))
		return;

	struct snapshot *snapshot = lookahead_take_text_look(tracker->lookahead, event);
	if (snapshot) {
		take_snapshot(tracker, process, snapshot, event->time_ns);
		job_release(&snapshot->job);
	}
}

void mapping_tracker_apply(struct mapping_tracker *tracker, struct process *process,
			   const struct event *event)
{
	struct file_claim *claim =
		event->early_job ? CONTAINER_OF(event->early_job, struct file_claim, job) : NULL;

	/* What was lost may have replaced it, and a later snapshot will have it if not. */
	if (event->time_ns < tracker->gap_end_ns)
		return;
	if (address_space_is_full(process->space))
		mapping_tracker_forget(process);
	if (event->mapping.blurred_until_ns)
		apply_blur(tracker, process, &event->mapping);
	else
		apply_region(tracker, process, event, claim);
	if (claim && process->awaits_executable) {
		process->executable = file_claim_hold(claim);
		process->awaits_executable = false;
	}
}
