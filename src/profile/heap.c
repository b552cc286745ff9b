#include "profile/heap.h"

#include <string.h>

void heap_describe(struct profile_info *info)
{
	const struct column columns[HEAP_COLUMN_COUNT] = {
		{ "alloc_objects", "count", QUANTITY_OTHER },
		{ "alloc_space", "bytes", QUANTITY_OTHER },
		{ "inuse_objects", "count", QUANTITY_OTHER },
		column_of(QUANTITY_HEAP),
	};

	memcpy(info->columns, columns, sizeof(columns));
	info->column_count = HEAP_COLUMN_COUNT;
	info->counted_column = HEAP_COLUMN_INUSE_SPACE;
	info->counted = columns[HEAP_COLUMN_INUSE_SPACE];
}
