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

struct scout {
	struct file_store *store;
	struct roots *roots;
	struct scout_source source;
	pthread_mutex_t lock;
	struct table by_pid; /* struct changes, in the order of arrival */
	size_t bytes;
};

struct scout *scout_new(struct file_store *store)
{
	struct scout *scout = xzalloc(sizeof(*scout));

	scout->store = file_store_hold(store);
	scout->roots = roots_new();
	scout->by_pid = TABLE_OF(pid_t, struct changes);
	pthread_mutex_init(&scout->lock, NULL);
	return scout;
}

void scout_set_source(struct scout *scout, struct scout_source source)
{
	scout->source = source;
}

void scout_free(struct scout *scout)
{
	scout_forget(scout, UINT64_MAX);
	table_done(&scout->by_pid);
	pthread_mutex_destroy(&scout->lock);
	roots_free(scout->roots);
	file_store_release(scout->store);
	free(scout);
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

static void keep(struct scout *scout, pid_t pid, struct change change)
{
	struct changes *changes = table_insert(&scout->by_pid, &pid, NULL);

	file_claim_hold(change.claim);
	vector_push(changes, change);
	scout->bytes += bytes_of(&change);
}

/* Out of room, one entry grows to stand for anything that may have happened. */
static void keep_vaguely(struct scout *scout, pid_t pid, struct change change)
{
	struct changes *changes = table_find(&scout->by_pid, &pid);
	struct change *last = changes ? &changes->items[changes->count - 1] : NULL;

	if (!last || last->end != UINT64_MAX) {
		keep(scout, pid,
		     (struct change){ change.from_ns, change.until_ns, 0, UINT64_MAX, NULL });
		return;
	}
	last->from_ns = MIN(last->from_ns, change.from_ns);
	last->until_ns = MAX(last->until_ns, change.until_ns);
}

static void remember(struct scout *scout, pid_t pid, struct change change)
{
	LOCK_SCOPE(&scout->lock);
	const struct changes *earlier = table_find(&scout->by_pid, &pid);

	if (earlier)
		mark_remapped(earlier, &change);
	if (scout->bytes >= MAX_BYTES && earlier && earlier->count >= FEW_CHANGES)
		keep_vaguely(scout, pid, change);
	else if (scout->bytes >= 2 * MAX_BYTES)
		keep_vaguely(scout, EVERY_PROCESS, change);
	else
		keep(scout, pid, change);
}

static void start_claims_of(struct scout *scout, pid_t pid)
{
	LOCK_SCOPE(&scout->lock);
	const struct changes *changes = table_find(&scout->by_pid, &pid);
	size_t count = changes ? changes->count : 0;

	for (size_t i = count; i > 0 && count - i < RECENT_CHANGES; i--) {
		if (changes->items[i - 1].claim)
			file_claim_start(changes->items[i - 1].claim);
	}
}

void scout_see(struct scout *scout, struct event *event, bool selected)
{
	struct change change = { event->time_ns, event->time_ns, 0, UINT64_MAX, NULL };

	switch (event->type) {
	case EVENT_MAPPING:
		change.start = event->mapping.start;
		change.end = event->mapping.end;
		if (file_claim_is_needed(&event->mapping)) {
			struct file_claim *claim =
				file_claim_new(scout->store, event->pid, &event->mapping,
					       event->time_ns, selected);

			event->errand = &claim->job;
			change.claim = claim;
		}
		remember(scout, event->pid, change);
		break;
	case EVENT_GAP:
		change.until_ns = event->gap_end_ns;
		remember(scout, EVERY_PROCESS, change);
		break;
	case EVENT_FORK:
	case EVENT_EXEC_BEGIN:
		remember(scout, event->pid, change);
		break;
	case EVENT_EXEC_END:
		if (!event->lifecycle.selected)
			break;
		start_claims_of(scout, event->pid);
		roots_see(scout->roots, event);
		break;
	case EVENT_DISCOVERY:
		event->errand = &snapshot_start(scout->store, event->pid)->job;
		roots_see(scout->roots, event);
		break;
	default:
		break;
	}
}

static uint64_t undo_changes(const struct scout *scout, pid_t pid, struct snapshot *snapshot,
			     uint64_t since_ns)
{
	const struct changes *changes = table_find(&scout->by_pid, &pid);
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

uint64_t scout_rewind(struct scout *scout, struct snapshot *snapshot, uint64_t since_ns)
{
	uint64_t reported_ns = snapshot->finished_ns + REPORTING_NS;
	struct timespec reported = clock_deadline(reported_ns);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &reported, NULL);
	if (scout->source.await && !scout->source.await(scout->source.context, reported_ns))
		return clock_now_ns();

	LOCK_SCOPE(&scout->lock);
	uint64_t for_all_ns = undo_changes(scout, EVERY_PROCESS, snapshot, since_ns);
	uint64_t for_it_ns = undo_changes(scout, snapshot->pid, snapshot, since_ns);

	return MAX(for_all_ns, for_it_ns);
}

struct root *scout_enter_root(struct scout *scout, struct root_id id)
{
	return roots_enter(scout->roots, id);
}

static void forget_until(struct changes *changes, uint64_t horizon_ns)
{
	size_t kept = 0;

	vector_for_each(change, changes) {
		if (change->until_ns > horizon_ns)
			changes->items[kept++] = *change;
		else
			file_claim_release(change->claim);
	}
	changes->count = kept;
}

/* The table is made anew, so that it shrinks after a storm. */
void scout_forget(struct scout *scout, uint64_t horizon_ns)
{
	struct table kept = TABLE_OF(pid_t, struct changes);

	roots_sweep(scout->roots, horizon_ns);
	LOCK_SCOPE(&scout->lock);
	scout->bytes = 0;
	table_for_each(struct changes, changes, &scout->by_pid) {
		const pid_t *pid = table_key_of(&scout->by_pid, changes);

		forget_until(changes, horizon_ns);
		vector_for_each(change, changes)
			scout->bytes += bytes_of(change);
		if (changes->count)
			*(struct changes *)table_insert(&kept, pid, NULL) = *changes;
		else
			vector_done(changes);
	}
	table_done(&scout->by_pid);
	scout->by_pid = kept;
}
