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
/* How long after a change the kernel may report it. */
#define REPORTING_NS NS_PER_MS

struct change {
	uint64_t from_ns, until_ns;
	uint64_t start, end; /* end is UINT64_MAX if the whole address space changed */
	struct file_claim *claim;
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
		     (struct change){ change.from_ns, change.until_ns, 0, UINT64_MAX, NULL });
		return;
	}
	last->from_ns = MIN(last->from_ns, change.from_ns);
	last->until_ns = MAX(last->until_ns, change.until_ns);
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

static void start_claims_of(struct lookahead *lookahead, pid_t pid)
{
	LOCK_SCOPE(&lookahead->lock);
	const struct changes *changes = table_find(&lookahead->by_pid, &pid);
	size_t count = changes ? changes->count : 0;

	for (size_t i = count; i > 0 && count - i < RECENT_CHANGES; i--) {
		if (changes->items[i - 1].claim)
			file_claim_start(changes->items[i - 1].claim);
	}
}

void lookahead_see(struct lookahead *lookahead, struct event *event, bool selected)
{
	struct change change = { event->time_ns, event->time_ns, 0, UINT64_MAX, NULL };

	switch (event->type) {
	case EVENT_MAPPING:
		change.start = event->mapping.start;
		change.end = event->mapping.end;
		if (file_claim_is_needed(&event->mapping)) {
			struct file_claim *claim =
				file_claim_new(lookahead->store, event->pid, &event->mapping,
					       event->time_ns, selected);

			event->early_job = &claim->job;
			change.claim = claim;
		}
		remember(lookahead, event->pid, change);
		break;
	case EVENT_GAP:
		change.until_ns = event->gap_end_ns;
		remember(lookahead, EVERY_PROCESS, change);
		break;
	case EVENT_FORK:
	case EVENT_EXEC_BEGIN:
		remember(lookahead, event->pid, change);
		break;
	case EVENT_EXEC_END:
		if (!event->lifecycle.selected)
			break;
		start_claims_of(lookahead, event->pid);
		roots_see(lookahead->roots, event);
		break;
	case EVENT_DISCOVERY:
		event->early_job = &snapshot_start(lookahead->store, event->pid)->job;
		roots_see(lookahead->roots, event);
		break;
	default:
		break;
	}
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

struct root *lookahead_enter_root(struct lookahead *lookahead, struct root_id id)
{
	return roots_enter(lookahead->roots, id);
}

struct forgetting {
	struct lookahead *lookahead;
	uint64_t horizon_ns;
	VECTOR(struct file_claim *) claims; /* to release outside the lock */
};

static bool forget_changes(void *context, void *value)
{
	struct forgetting *forgetting = context;
	struct changes *changes = value;
	size_t kept = 0;

	vector_for_each(change, changes) {
		if (change->until_ns > forgetting->horizon_ns) {
			changes->items[kept++] = *change;
			continue;
		}
		forgetting->lookahead->bytes -= bytes_of(change);
		if (change->claim)
			vector_push(&forgetting->claims, change->claim);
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
	vector_for_each(claim, &forgetting.claims)
		file_claim_release(*claim);
	vector_done(&forgetting.claims);
}
