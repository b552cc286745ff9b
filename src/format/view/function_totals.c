#include "format/view/function_totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "format/view/captions.h"
#include "profile/waits.h"

#define ROUNDING_ONE_IN 500000 /* twice what a diff's scaling can be off by */

/* Where the ":12)" of "total (cart.c:12)" starts, or NULL if the caption shows no line. */
static const char *find_line(const char *text, uint32_t line)
{
	const char *colon = strrchr(text, ':');
	char ending[sizeof(":4294967295)")];

	snprintf(ending, sizeof(ending), ":%" PRIu32 ")", line);
	return line && colon && strcmp(colon, ending) == 0 ? colon : NULL;
}

static uint32_t add_function(struct function_totals *totals, struct caption caption, uint32_t line)
{
	const char *colon = find_line(caption.text, line);
	int len = (int)(colon ? (size_t)(colon - caption.text) : strlen(caption.text));
	AUTO(free)
	char *name = xasprintf("%.*s%s%s", len, caption.text, colon ? ")" : "",
			       frame_styles[caption.kind].suffix);
	uint32_t id = intern_add(&totals->names, name, strlen(name));

	if (id == totals->functions.count) {
		const char *kept = intern_get(&totals->names, id).bytes;

		vector_push(&totals->functions,
			    (struct function_total){ .name = kept, .kind = caption.kind });
	}
	return id;
}

/* Returns the functions' ids, by frame id. */
static uint32_t *add_functions(struct function_totals *totals, const struct profile *profile)
{
	uint32_t *of_frame = xcalloc(profile_frame_count(profile) + 1, sizeof(*of_frame));
	struct captions captions;

	captions_init(&captions, profile);
	for (uint32_t id = 0; id < captions.of_frame.count; id++) {
		struct frame frame = profile_frame(profile, id);
		struct caption caption = captions_get(&captions, captions.of_frame.items[id]);

		of_frame[id] = add_function(totals, caption, frame.line);
		totals->functions.items[of_frame[id]].unnamed = frame.unnamed;
	}
	captions_done(&captions);
	return of_frame;
}

/* The place in the stack of the frame that waited; its leaf, if it has no user frame. */
static size_t find_waiter(const struct profile *profile, struct stack stack)
{
	for (size_t i = stack.depth - 1; i > 0; i--) {
		enum frame_kind kind = profile_frame(profile, frame_path_at(stack.frames, i)).kind;

		if (kind != FRAME_KERNEL && kind != FRAME_MARKER && kind != FRAME_ROOT)
			return i;
	}
	return stack.depth - 1;
}

static uint64_t settled(uint64_t before, uint64_t after)
{
	return MAX(before, after) - MIN(before, after) <= after / ROUNDING_ONE_IN ? after : before;
}

void frame_tally_ignore_rounding(struct frame_tally *tally, const struct profile_info *info)
{
	if (!info->is_diff || !info->decimals)
		return;
	tally->self_before = settled(tally->self_before, tally->self);
	tally->total_before = settled(tally->total_before, tally->total);
}

void wait_tally_add(struct wait_tally *sum, struct wait_tally more)
{
	sum->count += more.count;
	sum->longest_us = MAX(sum->longest_us, more.longest_us);
}

struct wait_tally *wait_tallies_of_stacks(const struct profile *profile)
{
	struct wait_tally *waits = xcalloc(profile_stack_count(profile) + 1, sizeof(*waits));

	vector_for_each(moment, profile_timeline(profile))
		wait_tally_add(&waits[moment->stack_id],
			       (struct wait_tally){ moment->waits, moment->longest_us });
	return waits;
}

/* A waker's thread may be called as a function is. The first frame that has time tells the kind. */
static void settle_kinds(struct function_totals *totals, const struct profile *profile,
			 const bool *is_charged)
{
	for (uint32_t id = (uint32_t)profile_frame_count(profile); id-- > 0;) {
		if (is_charged[id])
			totals->functions.items[totals->of_frame[id]].kind =
				profile_frame(profile, id).kind;
	}
}

void function_totals_init(struct function_totals *totals, const struct profile *profile)
{
	*totals = (struct function_totals){ 0 };
	vector_reserve(&totals->functions, 1);

	totals->of_frame = add_functions(totals, profile);

	/* By function: how many stacks had been read when it was last counted. */
	AUTO(free) uint32_t *counted_at = xcalloc(totals->functions.count + 1, sizeof(*counted_at));
	AUTO(free) bool *is_charged = xcalloc(profile_frame_count(profile) + 1, sizeof(bool));
	AUTO(free) struct wait_tally *waits_of = wait_tallies_of_stacks(profile);

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack_halves halves = waits_split(profile, profile_stack(profile, id));
		struct stack stack = halves.own;
		size_t own =
			halves.wait != MARKER_NONE ? find_waiter(profile, stack) : stack.depth - 1;
		uint64_t off_cpu = profile_stack_part(profile, stack, QUANTITY_OFF_CPU_TIME);

		wait_tally_add(&totals->waits, waits_of[id]);
		totals->sum += stack.count;
		totals->sum_off_cpu += off_cpu;
		totals->sum_before += stack.count_before;
		for (size_t i = 0; i < stack.depth; i++) {
			uint32_t function = totals->of_frame[frame_path_at(stack.frames, i)];
			struct frame_tally *tally = &totals->functions.items[function].tally;

			is_charged[frame_path_at(stack.frames, i)] = true;
			if (counted_at[function] != id + 1) {
				counted_at[function] = id + 1;
				wait_tally_add(&totals->functions.items[function].waits,
					       waits_of[id]);
				tally->total += stack.count;
				tally->off_cpu += off_cpu;
				tally->total_before += stack.count_before;
			}
			if (i == own) {
				tally->self += stack.count;
				tally->self_before += stack.count_before;
			}
		}
	}
	settle_kinds(totals, profile, is_charged);
	vector_for_each(function, &totals->functions)
		frame_tally_ignore_rounding(&function->tally, profile_info(profile));
}

void function_totals_done(struct function_totals *totals)
{
	vector_done(&totals->functions);
	intern_done(&totals->names);
	free(totals->of_frame);
}

uint64_t function_weight(const struct function_total *function, enum function_order order)
{
	const struct frame_tally *tally = &function->tally;
	uint64_t after = order == BY_SELF ? tally->self : tally->total;
	uint64_t before = order == BY_SELF ? tally->self_before : tally->total_before;

	return MAX(after, before) - MIN(after, before);
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct function_total *a = left, *b = right;
	enum function_order first = *(const enum function_order *)context;
	enum function_order second = first == BY_SELF ? BY_TOTAL : BY_SELF;
	int order = COMPARE(function_weight(b, first), function_weight(a, first));

	if (!order)
		order = COMPARE(function_weight(b, second), function_weight(a, second));
	return order ? order : strcmp(a->name, b->name);
}

void function_totals_sort(struct function_totals *totals, enum function_order order)
{
	qsort_r(totals->functions.items, totals->functions.count, sizeof(struct function_total),
		compare_functions, &order);
}
