#include "profile/excerpt.h"

#include "base/clock.h"
#include "profile/copy.h"
#include "profile/waits.h"

struct cutting {
	const struct excerpt *excerpt;
	struct copier copier;
	bool cuts_moments;
	uint64_t *counts; /* by stack, if moments are cut */
	bool *is_chosen; /* by set of labels */
	uint32_t *
		roots; /* the same, with a row for each; the first of a row is 0 until it is made */
};

static bool cuts_moments(const struct excerpt *excerpt, const struct profile *profile)
{
	return profile_has_times(profile) &&
	       (excerpt->min_wait_us || !time_range_holds(excerpt->range, profile_range(profile)));
}

bool excerpt_changes(const struct excerpt *excerpt, const struct profile *profile)
{
	return cuts_moments(excerpt, profile) || selector_is_set(excerpt->selector) ||
	       excerpt->grouping.count || excerpt->labels_host || excerpt->drops_addresses;
}

/* Of many waits that are short on average, only the longest is known. Work has no longest wait. */
static struct moment wanted_part(const struct excerpt *excerpt, struct moment moment)
{
	if (moment.longest_us && moment.longest_us < excerpt->min_wait_us)
		return (struct moment){ 0 };
	if (moment.waits > 1 && moment.value / moment.waits < excerpt->min_wait_us) {
		moment.value = MIN(moment.value, moment.longest_us);
		moment.waits = 1;
	}
	return moment_within(moment, excerpt->range);
}

static void describe(struct cutting *cutting)
{
	const struct profile *from = cutting->copier.from;
	struct profile_info info = *profile_info(from);
	struct time_range whole = profile_range(from), wanted = cutting->excerpt->range;

	if (!cutting->cuts_moments)
		return;
	if (!time_range_holds(wanted, whole)) {
		uint64_t from_us = MAX(whole.from_us, wanted.from_us);

		info.start_unix_ns = from_us * NS_PER_US;
		info.duration_ns =
			(MAX(MIN(whole.until_us, wanted.until_us), from_us) - from_us) * NS_PER_US;
	}
	/* Only these follow from the counts. */
	if (!waits_has_wall_columns(&info))
		info.column_count = 0;
	profile_set_info(cutting->copier.to, &info);
}

static void add_roots(struct cutting *cutting, uint32_t labels_id)
{
	const struct grouping *grouping = &cutting->excerpt->grouping;
	struct copier *copier = &cutting->copier;
	uint32_t *row = &cutting->roots[labels_id * (1 + grouping->count)];

	if (!row[0]) {
		struct identity identity = identity_of_labels(copier->from, labels_id);

		grouping_append_roots(grouping, &identity, copier->to, &copier->stack);
		for (size_t i = 0; i < copier->stack.count; i++)
			row[1 + row[0]++] = copier->stack.items[i];
		copier->stack.count = 0;
	}
	for (size_t i = 0; i < row[0]; i++)
		vector_push(&copier->stack, row[1 + i]);
}

static void add_stack(struct cutting *cutting, struct stack stack)
{
	struct copier *copier = &cutting->copier;
	int64_t values[WALL_COLUMN_COUNT];
	size_t first = 0;

	if (cutting->cuts_moments) {
		stack.count = cutting->counts[stack.id];
		for (size_t i = 0; i < profile_info(copier->to)->column_count; i++)
			values[i] = stack.values && stack.values[i] ? (int64_t)stack.count : 0;
		stack.values = values;
		if (!stack.count)
			return;
	}
	copier->stack.count = 0;
	if (cutting->excerpt->grouping.count) {
		add_roots(cutting, stack.labels_id);
		first = profile_root_count(copier->from, stack);
	}
	copier_add_onto(copier, stack, first);
}

struct profile *excerpt_of(const struct excerpt *excerpt, const struct profile *profile)
{
	size_t sets = profile_label_set_count(profile) + 1;
	struct cutting cutting = { excerpt, .cuts_moments = cuts_moments(excerpt, profile) };
	AUTO(free)
	uint64_t *counts = cutting.counts =
		xcalloc(profile_stack_count(profile) + 1, sizeof(*counts));
	AUTO(free) bool *is_chosen = cutting.is_chosen = xcalloc(sets, sizeof(*is_chosen));
	AUTO(free)
	uint32_t *roots = cutting.roots =
		xcalloc(sets * (1 + excerpt->grouping.count), sizeof(*roots));
	struct copier *copier = &cutting.copier;

	copier_init(copier, copy_empty(profile), profile);
	copier->drops_addresses = excerpt->drops_addresses;
	copier->host_label = excerpt->labels_host ? profile_info(profile)->host : NULL;
	describe(&cutting);
	for (uint32_t id = 0; id < sets; id++) {
		struct identity identity = identity_of_labels(profile, id);

		is_chosen[id] = selector_passes(excerpt->selector, &identity);
	}
	vector_for_each(moment, profile_timeline(profile))
		counts[moment->stack_id] += wanted_part(excerpt, *moment).value;
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		if (is_chosen[stack.labels_id])
			add_stack(&cutting, stack);
	}

	if (!excerpt->drops_times) {
		profile_note_grain(copier->to, profile_timeline(profile)->grain_us);
		vector_for_each(moment, profile_timeline(profile))
			copier_add_moment(copier, wanted_part(excerpt, *moment));
	}
	copier_done(copier);
	return copier->to;
}
