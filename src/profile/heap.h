/* Profiles of the heap. They have Go's four columns, and count the bytes in use. */
#pragma once

#include "profile/info.h"

enum heap_column {
	HEAP_COLUMN_ALLOC_OBJECTS,
	HEAP_COLUMN_ALLOC_SPACE,
	HEAP_COLUMN_INUSE_OBJECTS,
	HEAP_COLUMN_INUSE_SPACE,
	HEAP_COLUMN_COUNT
};

/* Sets what is counted, and the columns that go with it. */
void heap_describe(struct profile_info *info);

/* Which of the four it is, in any tool's profile; HEAP_COLUMN_COUNT if none. */
enum heap_column heap_column_of(struct column column);

static inline bool heap_is_counted(const struct profile_info *info)
{
	return heap_column_of(info->counted) != HEAP_COLUMN_COUNT;
}
