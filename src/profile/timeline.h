/*
 * When a profile's counts came about. Each count is in exactly one moment, so any part that is cut
 * out by time has exact sums. Past its limit, a timeline joins the moments of a stack that are near
 * one another: times get coarser, and no sum changes. It starts zeroed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* So much of a stack's count, spread evenly over a span. That of a sample of the CPU is 0. */
struct moment {
	uint64_t start_us,
		span_us; /* since 1970; while it is being recorded, by the steady clock */
	uint64_t value;
	uint64_t longest_us; /* of the waits that it is, or is a part of */
	uint32_t waits; /* how many began in it */
	uint32_t stack_id;
	uint32_t tid; /* or 0 */
};

/* From from_us up to, and without, until_us. */
struct time_range {
	uint64_t from_us, until_us;
};

#define TIME_RANGE_ALL ((struct time_range){ 0, UINT64_MAX })

struct timeline {
	struct moment *items; /* as in VECTOR(); in no order */
	size_t count, capacity;
	uint64_t grain_us; /* by how much a time may be off since moments were joined, or 0 */
};

/* It may keep two moments for each of stack_count stacks, whatever max_bytes is. */
void timeline_add(struct timeline *timeline, struct moment moment, size_t max_bytes,
		  size_t stack_count);

/* Joins moments until there are at most so many, or one for each stack. */
void timeline_coarsen(struct timeline *timeline, size_t max_count);

/* Adds shift_us to all times, and moves those that are then outside the range to its edge. */
void timeline_place(struct timeline *timeline, int64_t shift_us, struct time_range range);

/* Empty if it has no moments. */
struct time_range timeline_range(const struct timeline *timeline);

/* The part within the range. Its value is 0 if there is none. */
struct moment moment_within(struct moment moment, struct time_range range);

static inline bool time_ranges_overlap(struct time_range a, struct time_range b)
{
	return a.from_us < b.until_us && b.from_us < a.until_us;
}

static inline bool time_range_holds(struct time_range outer, struct time_range inner)
{
	return outer.from_us <= inner.from_us && inner.until_us <= outer.until_us;
}

/* An empty one counts for nothing. */
struct time_range time_range_union(struct time_range a, struct time_range b);
