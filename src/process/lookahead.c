#include "process/lookahead.h"

#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"

#define EVERY_PROCESS (-1)
/* Past this, only a process with few changes gets more; past twice this, none does. */
#define MAX_BYTES memory_budget_share(16, 32 * MIB)
#define FEW_CHANGES 64
/* How far back to look among a process's changes. A JIT makes thousands. */
#define RECENT_CHANGES 1024
#define MAX_ANCESTORS 8
#define MAX_TEXT_LOOKS 4 /* among the changes of one process */
/* How long after a change the kernel may report it. */
#define REPORTING_NS NS_PER_MS

struct change {
	uint64_t from_ns, until_ns;
	uint64_t start, end; /* end is UINT64_MAX if the whole address space changed */
	struct file_claim *claim;
	struct snapshot *text_look; /* until the table takes it */
	bool begins_program;
	pid_t parent_pid; /* of a fork */
};

struct changes {
	struct change *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct lookahead {
	struct file_store *store;
	struct roots *roots;
	struct event_source source;
	pthread_mutex_t lock;
	struct table by_pid; /* struct changes, in the order of arrival */
	size_t bytes;
};

struct lookahead *lookahead_new(struct file_store *store, struct event_source source)
{
	struct lookahead *lookahead = xzalloc(sizeof(*lookahead));

	lookahead->store = file_store_hold(store);
	lookahead->source = source;
	lookahead->roots = roots_new();
	lookahead->by_pid = TABLE_OF(pid_t, struct changes);
	pthread_mutex_init(&lookahead->lock, NULL);
	return lookahead;
}

void lookahead_free(struct lookahead *lookahead)
{
	lookahead_forget(lookahead, UINT64_MAX);
	table_done(&lookahead->by_pid);
	pthread_mutex_destroy(&lookahead->lock);
	roots_free(lookahead->roots);
	file_store_release(lookahead->store);
	free(lookahead);
}

static void mark_remapped(const struct changes *changes, const struct change *change)
{
	for (size_t i = changes->count; i > 0 && changes->count - i < RECENT_CHANGES; i--) {
		const struct change *other = &changes->items[i - 1];

		if (other->start >= change->end || change->start >= other->end)
			continue;

		/* They come from different CPUs' rings, in any order. */
		const struct change *early = other->from_ns < change->from_ns ? other : change;
		uint64_t late_ns = MAX(other->from_ns, change->from_ns);
		if (early->claim &&
		    (!early->claim->remapped_ns || late_ns < early->claim->remapped_ns))
			early->claim->remapped_ns = late_ns;
	}
}

static size_t bytes_of(const struct change *change)
{
	return sizeof(*change) + (change->claim ? change->claim->memory_bytes : 0);
}

static void keep(struct lookahead *lookahead, pid_t pid, struct change change)
{
	struct changes *changes = table_insert(&lookahead->by_pid, &pid, NULL);

	file_claim_hold(change.claim);
	vector_push(changes, change);
	lookahead->bytes += bytes_of(&change);
}

/* Out of room, one entry grows to stand for anything that may have happened. */
static void keep_vaguely(struct lookahead *lookahead, pid_t pid, struct change change)
{
	struct changes *changes = table_find(&lookahead->by_pid, &pid);
	struct change *last = changes ? &changes->items[changes->count - 1] : NULL;

	if (!last || last->end != UINT64_MAX) {
		keep(lookahead, pid,
		     (struct change){ change.from_ns, change.until_ns, .end = UINT64_MAX });
		return;
	}
	last->from_ns = MIN(last->from_ns, change.from_ns);
	last->until_ns = MAX(last->until_ns, change.until_ns);
}

/* The process may be gone by the time that the table learns what the mapping has replaced. */
static void start_text_look(struct lookahead *lookahead, const struct event *event)
{
	LOCK_SCOPE(&lookahead->lock);
	struct changes *changes = table_find(&lookahead->by_pid, &event->pid);
	struct change *last = changes ? &changes->items[changes->count - 1] : NULL;
	size_t looks = 0;

	if (!last || last->from_ns != event->time_ns || last->text_look ||
	    changes->count > RECENT_CHANGES)
		return;
	vector_for_each(change, changes)
		looks += change->text_look != NULL;
	if (looks < MAX_TEXT_LOOKS)
		last->text_look = snapshot_start(lookahead->store, event->pid);
}

struct snapshot *lookahead_take_text_look(struct lookahead *lookahead, const struct event *mapping)
{
	LOCK_SCOPE(&lookahead->lock);
	struct changes *changes = table_find(&lookahead->by_pid, &mapping->pid);

	for (size_t i = 0; changes && i < MIN(changes->count, RECENT_CHANGES); i++) {
		if (changes->items[i].text_look && changes->items[i].from_ns == mapping->time_ns)
			return TAKE(changes->items[i].text_look);
	}
	return NULL;
}

static void remember(struct lookahead *lookahead, pid_t pid, struct change change)
{
	LOCK_SCOPE(&lookahead->lock);
	const struct changes *earlier = table_find(&lookahead->by_pid, &pid);

	if (earlier)
		mark_remapped(earlier, &change);
	if (lookahead->bytes >= MAX_BYTES && earlier && earlier->count >= FEW_CHANGES)
		keep_vaguely(lookahead, pid, change);
	else if (lookahead->bytes >= 2 * MAX_BYTES)
		keep_vaguely(lookahead, EVERY_PROCESS, change);
	else
		keep(lookahead, pid, change);
}

/* Returns whether any is of a strange file. */
static bool start_urgent_claims(struct lookahead *lookahead, pid_t pid)
{
	LOCK_SCOPE(&lookahead->lock);
	const struct changes *changes = table_find(&lookahead->by_pid, &pid);
	size_t count = changes ? changes->count : 0;
	bool has_strange_file = false;

	for (size_t i = count; i > 0 && count - i < RECENT_CHANGES; i--) {
		struct file_claim *claim = changes->items[i - 1].claim;

		if (claim && claim->is_unselected) {
			claim->is_unselected = false;
			has_strange_file |= file_claim_start_if_urgent(claim);
		}
	}
	return has_strange_file;
}

/* Resumes those of the program that ran at that time. Returns the fork it began with, or NULL. */
static const struct change *resume_own_claims(const struct changes *changes, uint64_t time_ns)
{
	size_t first = changes->count - MIN(changes->count, RECENT_CHANGES);
	const struct change *beginning = NULL;

	for (size_t i = first; i < changes->count; i++) {
		const struct change *change = &changes->items[i];

		if (change->begins_program && change->from_ns <= time_ns &&
		    (!beginning || change->from_ns > beginning->from_ns))
			beginning = change;
	}
	for (size_t i = first; i < changes->count; i++) {
		const struct change *change = &changes->items[i];

		if (change->claim && change->from_ns <= time_ns &&
		    (!beginning || change->from_ns >= beginning->from_ns))
			file_claim_resume(change->claim);
	}
	return beginning && beginning->parent_pid ? beginning : NULL;
}

static void resume_claims(struct lookahead *lookahead, pid_t pid, uint64_t time_ns)
{
	LOCK_SCOPE(&lookahead->lock);
	for (int i = 0; i <= MAX_ANCESTORS; i++) {
		const struct changes *changes = table_find(&lookahead->by_pid, &pid);
		const struct change *fork = changes ? resume_own_claims(changes, time_ns) : NULL;

		if (!fork)
			break;
		pid = fork->parent_pid;
		time_ns = fork->from_ns;
	}
}

static bool see_mapping(struct lookahead *lookahead, struct event *event, bool selected)
{
	struct change change = { event->time_ns,
				 MAX(event->time_ns, event->mapping.blurred_until_ns),
				 .start = event->mapping.start, .end = event->mapping.end };
	bool is_strange = false;

	if (file_claim_is_needed(&event->mapping)) {
		change.claim = file_claim_new(lookahead->store, event->pid, &event->mapping,
					      event->time_ns, selected);
		change.claim->is_unselected = !selected;
		is_strange = selected && file_claim_start_if_urgent(change.claim);
		event->early_job = &change.claim->job;
	}
	remember(lookahead, event->pid, change);
	if (selected && !event->mapping.is_writable && moved_text_is_likely(&event->mapping))
		start_text_look(lookahead, event);
	return is_strange;
}

static bool see_exec_end(struct lookahead *lookahead, const struct event *event)
{
	bool has_strange_file = start_urgent_claims(lookahead, event->pid);

	/* It may have the path and the numbers of an earlier one. */
	if (event->lifecycle.is_new_program)
		resume_claims(lookahead, event->pid, event->time_ns);
	roots_see(lookahead->roots, event);
	return has_strange_file || event->lifecycle.is_new_program;
}

bool lookahead_see(struct lookahead *lookahead, struct event *event, bool selected)
{
	struct change change = { event->time_ns, event->time_ns, .end = UINT64_MAX };

	switch (event->type) {
	case EVENT_MAPPING:
		return see_mapping(lookahead, event, selected);
	case EVENT_GAP:
		change.until_ns = event->gap_end_ns;
		remember(lookahead, EVERY_PROCESS, change);
		break;
	case EVENT_FORK:
		change.parent_pid = event->lifecycle.parent_pid;
		/* fall through */
	case EVENT_EXEC_BEGIN:
		change.begins_program = true;
		remember(lookahead, event->pid, change);
		break;
	case EVENT_EXEC_END:
		return event->lifecycle.selected && see_exec_end(lookahead, event);
	case EVENT_CODE_IN_USE:
		resume_claims(lookahead, event->pid, event->time_ns);
		roots_see(lookahead->roots, event);
		break;
	case EVENT_DISCOVERY:
		event->early_job = &snapshot_start(lookahead->store, event->pid)->job;
		roots_see(lookahead->roots, event);
		break;
	default:
		break;
	}
	return false;
}

static uint64_t undo_changes(const struct lookahead *lookahead, pid_t pid,
			     struct snapshot *snapshot, uint64_t since_ns)
{
	const struct changes *changes = table_find(&lookahead->by_pid, &pid);
	uint64_t holds_from_ns = 0;

	if (!changes)
		return 0;
	vector_for_each(change, changes) {
		if (change->until_ns <= since_ns || change->from_ns > snapshot->finished_ns)
			continue;
		if (change->end == UINT64_MAX)
			holds_from_ns = MAX(holds_from_ns, change->until_ns);
		if (holds_from_ns)
			continue;
		vector_for_each(region, &snapshot->regions) {
			if (region->start < change->end && change->start < region->end)
				region->end = region->start;
		}
	}
	return holds_from_ns;
}

uint64_t lookahead_rewind(struct lookahead *lookahead, struct snapshot *snapshot, uint64_t since_ns)
{
	uint64_t reported_ns = snapshot->finished_ns + REPORTING_NS;
	struct timespec reported = clock_deadline(reported_ns);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &reported, NULL);
	if (!lookahead->source.await(lookahead->source.context, reported_ns))
		return clock_now_ns();

	LOCK_SCOPE(&lookahead->lock);
	uint64_t for_all_ns = undo_changes(lookahead, EVERY_PROCESS, snapshot, since_ns);
	uint64_t for_it_ns = undo_changes(lookahead, snapshot->pid, snapshot, since_ns);

	return MAX(for_all_ns, for_it_ns);
}

static bool has_change_at(const struct lookahead *lookahead, pid_t pid, uint64_t address,
			  uint64_t since_ns, uint64_t until_ns)
{
	const struct changes *changes = table_find(&lookahead->by_pid, &pid);

	for (size_t i = 0; changes && i < changes->count; i++) {
		const struct change *change = &changes->items[i];

		if (change->until_ns > since_ns && change->from_ns <= until_ns &&
		    change->start <= address && address < change->end)
			return true;
	}
	return false;
}

bool lookahead_was_remapped(struct lookahead *lookahead, pid_t pid, uint64_t address,
			    uint64_t since_ns, uint64_t until_ns)
{
	if (!lookahead->source.await(lookahead->source.context, until_ns))
		return true;

	LOCK_SCOPE(&lookahead->lock);
	return has_change_at(lookahead, pid, address, since_ns, until_ns) ||
	       has_change_at(lookahead, EVERY_PROCESS, address, since_ns, until_ns);
}

struct root *lookahead_enter_root(struct lookahead *lookahead, struct root_id id)
{
	return roots_enter(lookahead->roots, id);
}

struct forgetting {
	struct lookahead *lookahead;
	uint64_t horizon_ns;
	VECTOR(struct job *) jobs; /* to release outside the lock */
};

static bool forget_changes(void *context, void *value)
{
	struct forgetting *forgetting = context;
	struct changes *changes = value;
	size_t kept = 0;

	vector_for_each(change, changes) {
		/* What is opened late must still hear of the changes up to then. */
		if (change->until_ns > forgetting->horizon_ns ||
		    (change->claim && change->claim->resumed_ns > forgetting->horizon_ns)) {
			changes->items[kept++] = *change;
			continue;
		}
		forgetting->lookahead->bytes -= bytes_of(change);
		if (change->claim)
			vector_push(&forgetting->jobs, &change->claim->job);
		if (change->text_look)
			vector_push(&forgetting->jobs, &change->text_look->job);
	}
	changes->count = kept;
	if (!kept)
		vector_done(changes);
	return kept;
}

void lookahead_forget(struct lookahead *lookahead, uint64_t horizon_ns)
{
	struct forgetting forgetting = { .lookahead = lookahead, .horizon_ns = horizon_ns };

	roots_sweep(lookahead->roots, horizon_ns);
	table_sweep(&lookahead->by_pid, &lookahead->lock, forget_changes, &forgetting);
	vector_for_each(job, &forgetting.jobs)
		job_release(*job);
	vector_done(&forgetting.jobs);
}
