#include "heap/go/tally.h"

#include <math.h>

#include "base/macros.h"

/* Beyond any memory, and small enough for sums of many. */
#define MAX_AMOUNT 0x1p56

static uint64_t gain(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

static struct go_objects gains(struct go_objects before, struct go_objects after)
{
	return (struct go_objects){ gain(before.allocations, after.allocations),
				    gain(before.frees, after.frees) };
}

static double surviving_share(struct go_objects objects)
{
	return (double)gain(objects.frees, objects.allocations) /
	       (double)MAX(objects.allocations, 1);
}

static struct heap_amounts amounts_of(double objects, uint64_t object_bytes)
{
	return (struct heap_amounts){
		(uint64_t)round(fmin(objects, MAX_AMOUNT)),
		(uint64_t)round(fmin(objects * (double)object_bytes, MAX_AMOUNT)),
	};
}

struct heap_change go_tally(struct go_counts first, struct go_counts now, uint64_t object_bytes,
			    int64_t rate)
{
	double chance =
		rate == 1 || !object_bytes ? 1 : -expm1(-(double)object_bytes / (double)rate);
	struct go_objects all = gains(first.all, now.all), judged = gains(first.judged, now.judged);
	double objects = (double)all.allocations / chance;
	double share = surviving_share(judged.allocations ? judged : all);

	return (struct heap_change){
		.action = HEAP_TALLY,
		.allocated = amounts_of(objects, object_bytes),
		.in_use = amounts_of(objects * share, object_bytes),
		.is_unjudged = !judged.allocations,
	};
}
