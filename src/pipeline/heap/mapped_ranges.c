#include "pipeline/heap/mapped_ranges.h"

#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"

/* Ranges that overlap count as equal. */
static int compare(const void *left, const void *right)
{
	const struct mapped_range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

void mapped_ranges_add(struct mapped_ranges *ranges, struct mapped_range range)
{
	if (range.start >= range.end)
		return;

	struct mapped_range *copy = xmemdup(&range, sizeof(range));
	if (tsearch(copy, &ranges->tree, compare))
		ranges->count++;
	else
		free(copy);
}

bool mapped_ranges_take(struct mapped_ranges *ranges, uint64_t start, uint64_t end,
			struct mapped_range *part)
{
	const struct mapped_range wanted = { .start = start, .end = end };
	struct mapped_range **node = start < end ? tfind(&wanted, &ranges->tree, compare) : NULL;

	if (!node)
		return false;

	struct mapped_range *found = *node, before = *found, after = *found;
	*part = *found;
	before.end = part->start = MAX(found->start, start);
	after.start = part->end = MIN(found->end, end);
	tdelete(found, &ranges->tree, compare);
	free(found);
	ranges->count--;
	mapped_ranges_add(ranges, before);
	mapped_ranges_add(ranges, after);
	return true;
}

void mapped_ranges_done(struct mapped_ranges *ranges)
{
	tdestroy(ranges->tree, free);
	*ranges = (struct mapped_ranges){ 0 };
}
