#include "profile/timeline.h"

#include "base/macros.h"
#include "base/vector.h"

#define FIRST_GRAIN_US 20000
#define GRAIN_GROWTH 4
/* A track of a thread says little at a coarser grain, and threads keep many moments apart. */
#define MAX_GRAIN_OF_THREADS_US 2000000
#define MIN_LIMIT 1024
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static uint64_t end_of(const struct moment *moment)
{
	return moment->start_us + MAX(moment->span_us, 1);
}

struct time_range time_range_union(struct time_range a, struct time_range b)
{
	if (a.from_us >= a.until_us || b.from_us >= b.until_us)
		return a.from_us >= a.until_us ? b : a;
	return (struct time_range){ MIN(a.from_us, b.from_us), MAX(a.until_us, b.until_us) };
}

struct time_range timeline_range(const struct timeline *timeline)
{
	struct time_range range = { 0 };

	vector_for_each(moment, timeline)
		range = time_range_union(range,
					 (struct time_range){ moment->start_us, end_of(moment) });
	return range;
}

struct grid {
	uint64_t origin_us, grain_us;
};

static int compare_cells(const void *left, const void *right, void *context)
{
	const struct moment *a = left, *b = right;
	const struct grid *grid = context;

	return COMPARE((a->start_us - grid->origin_us) / grid->grain_us,
		       (b->start_us - grid->origin_us) / grid->grain_us)
		       ?: COMPARE(a->stack_id, b->stack_id) ?: COMPARE(a->tid, b->tid);
}

static void join(struct moment *into, const struct moment *other)
{
	uint64_t end_us = MAX(end_of(into), end_of(other));

	into->start_us = MIN(into->start_us, other->start_us);
	into->span_us = end_us - into->start_us;
	into->value += other->value;
	into->longest_us = MAX(into->longest_us, other->longest_us);
	into->waits += MIN(other->waits, UINT32_MAX - into->waits);
}

static void join_cells(struct timeline *timeline, struct grid grid)
{
	struct moment *last = timeline->items;

	if (grid.grain_us > MAX_GRAIN_OF_THREADS_US) {
		vector_for_each(moment, timeline)
			moment->tid = 0;
	}
	qsort_r(timeline->items, timeline->count, sizeof(*last), compare_cells, &grid);
	for (size_t i = 1; i < timeline->count; i++) {
		if (compare_cells(last, &timeline->items[i], &grid) == 0)
			join(last, &timeline->items[i]);
		else
			*++last = timeline->items[i];
	}
	timeline->count = (size_t)(last - timeline->items) + 1;
	timeline->grain_us = grid.grain_us;
}

void timeline_coarsen(struct timeline *timeline, size_t max_count)
{
	struct time_range range = timeline_range(timeline);
	struct grid grid = { range.from_us, timeline->grain_us ?: FIRST_GRAIN_US };

	for (; timeline->count > max_count; grid.grain_us *= GRAIN_GROWTH) {
		join_cells(timeline, grid);
		if (grid.grain_us > MAX(range.until_us - range.from_us, MAX_GRAIN_OF_THREADS_US))
			break;
	}
}

void timeline_add(struct timeline *timeline, struct moment moment, size_t max_bytes,
		  size_t stack_count)
{
	size_t limit = MAX(MAX(max_bytes / sizeof(moment), 2 * stack_count), MIN_LIMIT);

	if (timeline->count >= limit)
		timeline_coarsen(timeline, limit / 3 * 2);
	vector_push(timeline, moment);
}

void timeline_place(struct timeline *timeline, int64_t shift_us, struct time_range range)
{
	uint64_t last_us = MAX(range.until_us, range.from_us + 1) - 1;

	vector_for_each(moment, timeline) {
		uint64_t start_us = moment->start_us + (uint64_t)shift_us;
		uint64_t end_us = MIN(start_us + moment->span_us, range.until_us);

		moment->start_us = MIN(MAX(start_us, range.from_us), last_us);
		moment->span_us = end_us - MIN(end_us, moment->start_us);
	}
}

/* Two ranges that meet get the same answer for that time, so their parts add up to the whole. */
static uint64_t part_before(const struct moment *moment, uint64_t whole, uint64_t time_us,
			    uint64_t rounding)
{
	if (time_us <= moment->start_us)
		return 0;
	if (time_us >= end_of(moment))
		return whole;

	unsigned __int128 product = (unsigned __int128)whole * (time_us - moment->start_us);
	return (uint64_t)((product + rounding) / moment->span_us);
}

struct moment moment_within(struct moment moment, struct time_range range)
{
	struct moment part = moment;
	uint64_t end_us = MIN(moment.start_us + moment.span_us, range.until_us);

	/* It differs by stack, or all counts of 1 would be at the end of their spans. */
	uint64_t rounding =
		(uint64_t)((unsigned __int128)(moment.stack_id * GOLDEN_RATIO) * moment.span_us >>
			   64);

	part.value = part_before(&moment, moment.value, range.until_us, rounding) -
		     part_before(&moment, moment.value, range.from_us, rounding);
	/* A wait counts where it begins. */
	part.waits =
		(uint32_t)(part_before(&moment, moment.waits, range.until_us, moment.span_us - 1) -
			   part_before(&moment, moment.waits, range.from_us, moment.span_us - 1));
	part.start_us = MAX(moment.start_us, range.from_us);
	part.span_us = end_us - MIN(end_us, part.start_us);
	return part;
}
