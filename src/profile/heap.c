#include "profile/heap.h"

#include <string.h>

static const struct column columns[HEAP_COLUMN_COUNT] = {
	{ "alloc_objects", "count", QUANTITY_OTHER },
	{ "alloc_space", "bytes", QUANTITY_OTHER },
	{ "inuse_objects", "count", QUANTITY_OTHER },
	{ "inuse_space", "bytes", QUANTITY_HEAP },
};

void heap_describe(struct profile_info *info)
{
	memcpy(info->columns, columns, sizeof(columns));
	info->column_count = HEAP_COLUMN_COUNT;
	info->counted_column = HEAP_COLUMN_INUSE_SPACE;
	info->counted = columns[HEAP_COLUMN_INUSE_SPACE];
}

enum heap_column heap_column_of(struct column column)
{
	for (enum heap_column at = 0; column.type && column.unit && at < HEAP_COLUMN_COUNT; at++) {
		if (strcmp(column.type, columns[at].type) == 0 &&
		    strcmp(column.unit, columns[at].unit) == 0)
			return at;
	}
	return HEAP_COLUMN_COUNT;
}
