/*
 * Profiles on demand. A window collects the recorder's slices for a while, beside the agent's
 * intervals and any other windows, so it costs no samples of its own.
 *
 * Any thread may open and cancel. The other functions belong to the agent's thread.
 */
#pragma once

#include "recorder/slice.h"

#define WINDOWS_MAX_OPEN 4

struct windows;

/*
 * Called once, on the agent's thread, and takes the profile. It must be quick, and must not call
 * back into the windows. If the agent stops first the profile is shorter, or NULL.
 */
typedef void (*window_done_fn)(void *context, struct profile *profile);

/*
 * Returns an id above 0; -EBUSY if WINDOWS_MAX_OPEN are open; -ESHUTDOWN once the agent stops. With
 * a duration of 0 it looks back, at the part of the interval that has passed.
 */
int64_t windows_open(struct windows *windows, uint64_t duration_ns, window_done_fn done,
		     void *context);

/* Its callback does not run after this. False if it has run already. */
bool windows_cancel(struct windows *windows, int64_t id);

/* A write to the eventfd wake_fd, which is borrowed, says that windows_next_cut_ns() changed. */
struct windows *windows_new(int wake_fd, size_t max_profile_bytes);
void windows_free(struct windows *windows);

/* When the next window starts or ends, or UINT64_MAX. */
uint64_t windows_next_cut_ns(struct windows *windows);

/* Must be shown every slice, with those before it in its interval. */
void windows_add(struct windows *windows, const struct slice *interval, const struct slice *slice);

/* Ends all windows with what they have, and refuses new ones. */
void windows_close(struct windows *windows);
