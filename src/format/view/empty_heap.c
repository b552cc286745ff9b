#include "format/view/empty_heap.h"

#include "format/view/figures.h"
#include "profile/counts.h"
#include "profile/heap.h"

static bool has_counts(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		if (stack.count || stack.count_before)
			return true;
	}
	return false;
}

static uint64_t allocated_bytes(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	for (size_t i = 0; i < info->column_count; i++) {
		if (heap_column_of(info->columns[i]) == HEAP_COLUMN_ALLOC_SPACE)
			return counts_column_total(profile, i);
	}
	return 0;
}

char *empty_heap_explain(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	if (!heap_is_counted(info) || has_counts(profile))
		return NULL;

	enum heap_column counted = heap_column_of(info->counted);
	uint64_t allocated = allocated_bytes(profile);

	if (counted == HEAP_COLUMN_ALLOC_OBJECTS || counted == HEAP_COLUMN_ALLOC_SPACE)
		return xstrdup("no allocation was seen");
	if (!allocated)
		return xasprintf("nothing is in use%s", info->is_diff ? " in either profile" : "");
	return xasprintf(
		"nothing is in use, of %s that was allocated; report --sample-index alloc_space shows where, from pprof",
		figure_size(allocated).text);
}
