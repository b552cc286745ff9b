#include "profile/waits.h"

static const enum quantity wall_columns[WALL_COLUMN_COUNT] = { QUANTITY_CPU_TIME,
							       QUANTITY_OFF_CPU_TIME,
							       QUANTITY_WALL_TIME };

void waits_describe(struct profile_info *info, enum quantity counted)
{
	info->counted = column_of(counted);
	info->column_count = counted == QUANTITY_WALL_TIME ? WALL_COLUMN_COUNT : 0;
	info->counted_column = counted == QUANTITY_WALL_TIME ? WALL_COLUMN_ALL : 0;
	for (size_t i = 0; i < info->column_count; i++)
		info->columns[i] = column_of(wall_columns[i]);
}

bool waits_has_wall_columns(const struct profile_info *info)
{
	bool has_them =
		info->column_count == WALL_COLUMN_COUNT && info->counted_column == WALL_COLUMN_ALL;

	for (size_t i = 0; has_them && i < WALL_COLUMN_COUNT; i++)
		has_them = info->columns[i].quantity == wall_columns[i];
	return has_them;
}

void waits_recount(struct profile *profile, enum quantity counted)
{
	struct profile_info info = *profile_info(profile);

	profile_drop_columns(profile);
	waits_describe(&info, counted);
	profile_set_info(profile, &info);
	for (uint32_t id = 0; info.column_count && id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);
		bool is_work = waits_split(profile, stack).wait == MARKER_NONE;
		size_t part = is_work ? WALL_COLUMN_CPU : WALL_COLUMN_OFF_CPU;
		int64_t values[WALL_COLUMN_COUNT] = { 0 }, before[WALL_COLUMN_COUNT] = { 0 };

		values[part] = values[WALL_COLUMN_ALL] = (int64_t)stack.count;
		before[part] = before[WALL_COLUMN_ALL] = (int64_t)stack.count_before;
		profile_add_values(profile, id, values, stack.count_before ? before : NULL);
	}
}

bool waits_is_kind(enum marker marker)
{
	return marker == MARKER_SLEEP || marker == MARKER_IO_WAIT || marker == MARKER_RUNNABLE ||
	       marker == MARKER_THROTTLED;
}

bool waits_is_marker(enum frame_kind kind, const char *name)
{
	return kind == FRAME_MARKER && waits_is_kind(profile_marker_named(name));
}

bool waits_expects_thread(const struct profile *profile, struct stack start)
{
	return start.depth > 1 &&
	       profile_marker_at(profile, start, start.depth - 1) == MARKER_WOKEN_BY &&
	       waits_is_kind(profile_marker_at(profile, start, start.depth - 2));
}

static struct stack part_of(struct stack stack, size_t first, size_t end)
{
	stack.frames = frame_path_from(stack.frames, first);
	stack.depth = end - first;
	return stack;
}

/* MARKER_NONE also for a place outside the stack. */
static enum marker wait_at(const struct profile *profile, struct stack stack, size_t place)
{
	enum marker marker =
		place < stack.depth ? profile_marker_at(profile, stack, place) : MARKER_NONE;

	return waits_is_kind(marker) ? marker : MARKER_NONE;
}

static struct stack_halves split_at_markers(const struct profile *profile, struct stack stack)
{
	for (size_t at = 0; at < stack.depth; at++) {
		if (profile_marker_at(profile, stack, at) != MARKER_WOKEN_BY)
			continue;

		struct stack outer = part_of(stack, 0, at);
		struct stack inner = part_of(stack, at + 1, stack.depth);
		enum marker before = wait_at(profile, stack, at - 1);
		enum marker after = wait_at(profile, stack, at + 1);

		if (before != MARKER_NONE)
			return (struct stack_halves){ outer, inner, 0, before };
		if (after != MARKER_NONE)
			return (struct stack_halves){ inner, outer, at + 1, after };
	}

	enum marker leaf = wait_at(profile, stack, stack.depth - 1);

	return (struct stack_halves){ stack, .wait = leaf != MARKER_NONE
							     ? leaf
							     : wait_at(profile, stack, 0) };
}

struct stack_halves waits_split(const struct profile *profile, struct stack stack)
{
	if (!quantity_has_waits(profile_info(profile)->counted.quantity))
		return (struct stack_halves){ stack, .wait = MARKER_NONE };
	return split_at_markers(profile, stack);
}

enum quantity waits_guess_quantity(const struct profile *profile)
{
	size_t waits = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack own = split_at_markers(profile, profile_stack(profile, id)).own;

		/* A lone frame is the name of a process, which may be anything. */
		waits += own.depth > 1 && wait_at(profile, own, own.depth - 1) != MARKER_NONE;
	}
	if (!waits)
		return QUANTITY_SAMPLES;
	return waits == profile_stack_count(profile) ? QUANTITY_OFF_CPU_TIME : QUANTITY_WALL_TIME;
}
