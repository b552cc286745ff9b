/*
 * Profiles of waits. The stack of a wait has a marker of its state, which is all that tells it from
 * work in a format with one number. In a profile, wall time has a column for each of the two.
 *
 * The marker is the leaf, unless the stack goes on to say who ended the wait:
 *
 *   root;waiter's frames;[sleep];[woken by];THREAD;waker's frames
 *
 * THREAD is a root frame, or [interrupt]. The waker's functions did not wait, so whatever charges
 * time to functions takes only the stack's own half.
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

/* Whether it is [sleep], [io-wait], [runnable] or [throttled]. */
bool waits_is_kind(enum marker marker);
bool waits_is_marker(enum frame_kind kind, const char *name);

/* Both have the counts and labels of the whole stack, and are reversed if that is. */
struct stack_halves {
	struct stack own; /* with the marker of the wait; all of a stack that has no waker */
	struct stack waker; /* THREAD and its frames; or of no depth */
	size_t own_first; /* its place in the whole: 0 unless that is reversed */
	enum marker wait; /* MARKER_NONE for work, and in a profile without waits */
};

struct stack_halves waits_split(const struct profile *profile, struct stack stack);

/* Whether that place of the whole stack has [woken by] or a frame of the waker. */
static inline bool waits_is_of_waker(const struct stack_halves *halves, size_t place)
{
	return place < halves->own_first || place >= halves->own_first + halves->own.depth;
}

/* Whether the frame that follows these is a waker's THREAD. */
bool waits_expects_thread(const struct profile *profile, struct stack start);
