#include "heap/go/tally.h"

#include <math.h>

#include "base/macros.h"

/* Beyond any memory, and small enough for sums of many. */
#define MAX_AMOUNT 0x1p56

static uint64_t gain(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

static double surviving_share(struct go_counts first, struct go_counts now)
{
	struct go_objects evidence = { gain(first.judged.allocations, now.judged.allocations),
				       gain(first.judged.frees, now.judged.frees) };

	if (!evidence.allocations)
		evidence = now.judged.allocations ? now.judged : now.all;
	return (double)gain(evidence.frees, evidence.allocations) /
	       (double)MAX(evidence.allocations, 1);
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
	double objects = (double)gain(first.all.allocations, now.all.allocations) / chance;

	return (struct heap_change){
		.action = HEAP_TALLY,
		.allocated = amounts_of(objects, object_bytes),
		.in_use = amounts_of(objects * surviving_share(first, now), object_bytes),
	};
}
