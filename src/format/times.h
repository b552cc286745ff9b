/*
 * A timeline as bytes, for pprof and the page: a column of varints for each part of a moment, which
 * gzip then shrinks. A column that would be all zeros is empty.
 */
#pragma once

#include "base/cursor.h"
#include "base/memory_stream.h"
#include "profile/profile.h"

/* Stored files have them in this order, which therefore never changes. */
enum times_column {
	TIMES_STACKS, /* 0 for one more than the highest so far, or for the first; else the number
			 plus 1 */
	TIMES_STARTS, /* in ticks since the last moment, or the profile's start; zigzag */
	TIMES_VALUES, /* less 1 */
	TIMES_SPANS, /* 0; 1 if it equals the value; else microseconds plus 1 */
	TIMES_WAITS,
	TIMES_LONGEST, /* as the spans */
	TIMES_THREADS, /* 0 for that of the stack's last moment; else a place among the tids plus 1
			*/
	TIMES_TIDS, /* one for each thread, and not for each moment */
	TIMES_COLUMN_COUNT
};

struct packed_times {
	uint64_t count, tick_us;
	struct bytes columns[TIMES_COLUMN_COUNT];
};

/* numbers has what each stack is known by, by its id. */
void times_pack(const struct profile *profile, const uint32_t *numbers, struct packed_times *out);
void packed_times_done(struct packed_times *times);

/* What times_pack() has made. Every byte is untrusted. */
struct stored_times {
	uint64_t count, tick_us;
	struct cursor columns[TIMES_COLUMN_COUNT];
};

/*
 * Gives the profile its times, where stack_ids has the id for each number. False, and no times, if
 * they are damaged or do not add up to its counts.
 */
bool times_unpack(struct stored_times times, const struct frame_ids *stack_ids,
		  struct profile *profile);
