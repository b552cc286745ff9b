#include "pipeline/heap/mapped_ranges.h"

#include <search.h>
#include <stdlib.h>

#include "base/vector.h"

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

void mapped_ranges_fill(struct mapped_ranges *ranges, struct mapped_range range)
{
	VECTOR(struct mapped_range) rest = { 0 };

	vector_push(&rest, range);
	while (rest.count) {
		struct mapped_range before = rest.items[--rest.count], after = before;
		struct mapped_range **there = tfind(&before, &ranges->tree, compare);

		if (!there) {
			mapped_ranges_add(ranges, before);
			continue;
		}
		before.end = (*there)->start;
		after.start = (*there)->end;
		if (before.start < before.end)
			vector_push(&rest, before);
		if (after.start < after.end)
			vector_push(&rest, after);
	}
	vector_done(&rest);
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
