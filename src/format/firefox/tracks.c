#include "format/firefox/tracks.h"

static int compare_threads(const struct track_entry *a, const struct track_entry *b)
{
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->moment.tid, b->moment.tid);
}

static int compare_entries(const void *left, const void *right)
{
	const struct track_entry *a = left, *b = right;

	return compare_threads(a, b) ?: COMPARE(a->moment.start_us, b->moment.start_us) ?: COMPARE(a->moment.stack_id, b->moment.stack_id);
}

static void add_entries(struct tracks *tracks, const struct profile *profile)
{
	vector_for_each(moment, profile_timeline(profile))
		vector_push(&tracks->entries,
			    (struct track_entry){ *moment, .value = (int64_t)moment->value });
	for (uint32_t id = 0; !profile_has_times(profile) && id < profile_stack_count(profile);
	     id++) {
		struct stack stack = profile_stack(profile, id);

		if (!stack.count && !stack.count_before)
			continue;
		vector_push(&tracks->entries,
			    (struct track_entry){
				    { tracks->origin_us, .stack_id = id },
				    .value = (int64_t)(stack.count - stack.count_before) });
	}
}

void tracks_init(struct tracks *tracks, const struct profile *profile)
{
	size_t sets = profile_label_set_count(profile) + 1;
	AUTO(free) struct identity *identities = xcalloc(sets, sizeof(*identities));

	*tracks = (struct tracks){ .origin_us = profile_range(profile).from_us };
	for (uint32_t id = 0; id < sets; id++)
		identities[id] = identity_of_labels(profile, id);
	add_entries(tracks, profile);
	vector_for_each(entry, &tracks->entries) {
		entry->pid =
			identities[profile_stack(profile, entry->moment.stack_id).labels_id].pid;
		entry->moment.tid = entry->moment.tid ?: (uint32_t)entry->pid;
	}
	vector_sort(&tracks->entries, compare_entries);
	vector_for_each(entry, &tracks->entries) {
		if (entry == tracks->entries.items || compare_threads(entry - 1, entry) != 0)
			vector_push(&tracks->list, (struct track){ .items = entry });

		struct track *track = &tracks->list.items[tracks->list.count - 1];
		track->count++;
		track->identity =
			identities[profile_stack(profile, entry->moment.stack_id).labels_id];
		track->identity.tid = entry->moment.tid;
	}
}

void tracks_done(struct tracks *tracks)
{
	vector_done(&tracks->list);
	vector_done(&tracks->entries);
}
