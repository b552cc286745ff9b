#include "pipeline/heap/heap_owners.h"

#include "base/clock.h"

/* A command's shell ends just after the program that it ran. */
#define LAST_MOMENT_NS NS_PER_S

void heap_owners_init(struct heap_owners *owners)
{
	*owners = (struct heap_owners){ .latest = TABLE_OF(pid_t, struct heap_owner *) };
}

static void drop_ranges(struct heap_owners *owners, struct heap_owner *owner)
{
	owners->range_count -= owner->ranges.count;
	mapped_ranges_done(&owner->ranges);
}

void heap_owners_done(struct heap_owners *owners)
{
	vector_for_each(owner, &owners->all) {
		drop_ranges(owners, *owner);
		free(*owner);
	}
	vector_done(&owners->all);
	table_done(&owners->latest);
}

struct heap_owner *heap_owners_get(struct heap_owners *owners, pid_t pid)
{
	struct heap_owner **latest = table_insert(&owners->latest, &pid, NULL);

	if (!*latest) {
		*latest = xmemdup(&(struct heap_owner){ .pid = pid }, sizeof(**latest));
		vector_push(&owners->all, *latest);
	}
	return *latest;
}

static void end_owner(struct heap_owners *owners, struct heap_owner *owner,
		      const struct event *event)
{
	if (owner->ended_ns)
		return;
	owner->ended_ns = event->time_ns;
	owner->is_oom_victim = event->type == EVENT_EXIT && event->lifecycle.oom_kill;
	owner->is_gone = event->type != EVENT_EXIT;
	drop_ranges(owners, owner);
}

void heap_owners_apply(struct heap_owners *owners, const struct event *event)
{
	struct heap_owner **latest = table_find(&owners->latest, &event->pid);
	bool begins_program = event->type == EVENT_FORK || event->type == EVENT_EXEC_END;

	if (!latest || !(begins_program || event->type == EVENT_EXIT))
		return;
	end_owner(owners, *latest, event);
	/* After an exit it stays, for a tally that was read before and comes late. */
	if (begins_program)
		table_remove(&owners->latest, &event->pid);
}

void heap_owners_find_gone(struct heap_owners *owners, uint64_t horizon_ns)
{
	uint64_t last_life_ns = owners->outlived_ns;

	vector_for_each(entry, &owners->all) {
		const struct heap_owner *owner = *entry;
		uint64_t living_ns = owner->block_count ? horizon_ns : 0;

		last_life_ns = MAX(last_life_ns, owner->ended_ns ?: living_ns);
	}
	vector_for_each(entry, &owners->all) {
		struct heap_owner *owner = *entry;

		owner->is_gone |= owner->ended_ns && !owner->is_oom_victim &&
				  owner->ended_ns + LAST_MOMENT_NS < last_life_ns;
	}
}

static bool lives_at(const struct heap_owner *owner, uint64_t time_ns)
{
	return !owner->is_gone && owner->began_ns <= time_ns &&
	       (!owner->ended_ns || owner->ended_ns >= time_ns);
}

void heap_owners_keep_fullest_moment(struct heap_owners *owners)
{
	VECTOR(struct heap_owner *) ended = { 0 };
	uint64_t fullest_ns = 0, most_bytes = 0;

	vector_for_each(entry, &owners->all) {
		struct heap_owner *owner = *entry;

		if (owner->ended_ns && !owner->is_gone && !owner->is_oom_victim &&
		    owner->last_bytes)
			vector_push(&ended, owner);
	}
	vector_for_each(one, &ended) {
		uint64_t bytes = 0;

		vector_for_each(other, &ended)
			bytes += lives_at(*other, (*one)->ended_ns) ? (*other)->last_bytes : 0;
		if (bytes >= most_bytes) {
			most_bytes = bytes;
			fullest_ns = (*one)->ended_ns;
		}
	}
	vector_for_each(owner, &ended)
		(*owner)->is_gone = !lives_at(*owner, fullest_ns);
	vector_done(&ended);
}

void heap_owners_forget_empty(struct heap_owners *owners)
{
	size_t kept = 0;

	vector_for_each(entry, &owners->all) {
		struct heap_owner *owner = *entry;
		struct heap_owner **latest = table_find(&owners->latest, &owner->pid);

		if (!owner->is_gone || owner->block_count) {
			owners->all.items[kept++] = owner;
			continue;
		}
		if (latest && *latest == owner)
			table_remove(&owners->latest, &owner->pid);
		drop_ranges(owners, owner);
		free(owner);
	}
	owners->all.count = kept;
}
