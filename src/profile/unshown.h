/*
 * The inlined calls and lines at a frame's address, where nobody asked to see them.
 *
 * Go's compiler needs them in a pprof file, but no view should change for that. So they are one
 * text in the frame, which goes wherever the frame's address does, and which only the writers of
 * pprof and OTLP unfold.
 */
#pragma once

#include "profile/profile.h"

#define UNSHOWN_MAX_CALLS 128

struct unshown_call {
	const char *function, *file;
	uint32_t line, start_line;
};

struct unshown_calls {
	struct unshown_call items[UNSHOWN_MAX_CALLS]; /* the frame's own function first */
	size_t count;
	char text[PROFILE_MAX_NAME_BYTES + 1];
};

/* Starts empty. False, and of no further use, if the call cannot be added. */
bool unshown_append(char text[PROFILE_MAX_NAME_BYTES + 1], struct unshown_call call);

/* The strings point into out. */
void unshown_unfold(const char *text, struct unshown_calls *out);

/* One of those calls as a frame of its own, at the address of the frame that held it. */
struct frame unshown_frame(struct frame holder, const struct unshown_calls *calls, size_t index);
