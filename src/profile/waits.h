/*
 * Profiles of waits. The stack of a wait ends in a marker of its state, which is all that tells it
 * from work in a format with one number. In a profile, wall time has a column for each of the two.
 */
#pragma once

#include "profile/profile.h"

enum wall_column {
	WALL_COLUMN_CPU,
	WALL_COLUMN_OFF_CPU,
	WALL_COLUMN_ALL,
	WALL_COLUMN_COUNT
};

/* Sets what is counted, and the columns that go with it. */
void waits_describe(struct profile_info *info, enum quantity counted);
bool waits_has_wall_columns(const struct profile_info *info);

/* Makes the counts of a filled profile that quantity, and derives its columns from the markers. */
void waits_recount(struct profile *profile, enum quantity counted);

/* For a format that has no units: what the markers tell. */
enum quantity waits_guess_quantity(const struct profile *profile);

/* Whether it is [sleep], [io-wait] or [runnable]. */
bool waits_is_marker(enum frame_kind kind, const char *name);
/* Whether the profile has waits, and the stack ends in one of those; or, reversed, starts so. */
bool waits_marks_stack(const struct profile *profile, struct stack stack);
