/*
 * Addresses in, a profile's frames out. Each address is named once, through a bounded cache.
 * A symbolizer serves one profile, which must outlive it, and belongs to that profile's thread.
 */
#pragma once

#include "base/cleanup.h"
#include "event/sample.h"
#include "profile/profile.h"
#include "unwind/unwinder.h"

struct source_detail {
	bool inlines, lines;
	bool addresses; /* and mappings, in the file's own addresses so that processes share them */
};

struct symbolizer;

struct symbolizer *symbolizer_new(struct profile *profile, struct source_detail detail);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_AUTO(struct symbolizer *, symbolizer_free)

/* Lets its cache grow to twice the usual size, so many times over. */
void symbolizer_enlarge(struct symbolizer *symbolizer, unsigned int doublings);

/* Goes on with another profile. */
void symbolizer_set_profile(struct symbolizer *symbolizer, struct profile *profile);

struct naming_outcome {
	bool has_all_names;
	bool lacked_memory;
};

/*
 * Takes frames innermost first, and appends them to stack outermost first. With inlines, each is
 * followed by the functions inlined at its address.
 */
struct naming_outcome symbolizer_append_user(struct symbolizer *symbolizer,
					     const struct user_frame *frames, size_t count,
					     struct frame_ids *stack);
