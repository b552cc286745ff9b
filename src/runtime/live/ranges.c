#include "runtime/live/ranges.h"

#include <string.h>

static size_t first_ending_after(const struct live_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void *live_ranges_find(const struct live_ranges *ranges, uint64_t pc)
{
	size_t index = first_ending_after(ranges, pc);

	return index < ranges->count && ranges->items[index].start <= pc ? ranges->items[index].code
									 : NULL;
}

void live_ranges_put(struct live_ranges *ranges, struct live_range range,
		     void (*on_displaced)(void *code))
{
	size_t first = first_ending_after(ranges, range.start), after = first;

	for (; after < ranges->count && ranges->items[after].start < range.end; after++) {
		if (on_displaced)
			on_displaced(ranges->items[after].code);
	}
	vector_reserve(ranges, ranges->count + 1);
	memmove(ranges->items + first + 1, ranges->items + after,
		(ranges->count - after) * sizeof(range));
	ranges->items[first] = range;
	ranges->count = ranges->count + 1 - (after - first);
}
