#include "profile/waits.h"

#include <string.h>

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
		size_t part =
			waits_marks_stack(profile, stack) ? WALL_COLUMN_OFF_CPU : WALL_COLUMN_CPU;
		int64_t values[WALL_COLUMN_COUNT] = { 0 }, before[WALL_COLUMN_COUNT] = { 0 };

		values[part] = values[WALL_COLUMN_ALL] = (int64_t)stack.count;
		before[part] = before[WALL_COLUMN_ALL] = (int64_t)stack.count_before;
		profile_add_values(profile, id, values, stack.count_before ? before : NULL);
	}
}

bool waits_is_marker(enum frame_kind kind, const char *name)
{
	return kind == FRAME_MARKER && (strcmp(name, profile_marker_name(MARKER_SLEEP)) == 0 ||
					strcmp(name, profile_marker_name(MARKER_IO_WAIT)) == 0 ||
					strcmp(name, profile_marker_name(MARKER_RUNNABLE)) == 0);
}

static bool is_marker(const struct profile *profile, uint32_t frame_id)
{
	struct frame frame = profile_frame(profile, frame_id);

	return waits_is_marker(frame.kind, frame.name);
}

bool waits_marks_stack(const struct profile *profile, struct stack stack)
{
	return stack.depth && quantity_has_waits(profile_info(profile)->counted.quantity) &&
	       (is_marker(profile, frame_path_at(stack.frames, stack.depth - 1)) ||
		is_marker(profile, frame_path_at(stack.frames, 0)));
}

enum quantity waits_guess_quantity(const struct profile *profile)
{
	size_t waits = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		/* A lone frame is the name of a process, which may be anything. */
		waits += stack.depth > 1 &&
			 is_marker(profile, frame_path_at(stack.frames, stack.depth - 1));
	}
	if (!waits)
		return QUANTITY_SAMPLES;
	return waits == profile_stack_count(profile) ? QUANTITY_OFF_CPU_TIME : QUANTITY_WALL_TIME;
}
