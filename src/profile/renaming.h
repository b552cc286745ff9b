/*
 * Copies a profile with some frames replaced, each by a function and the calls inlined there.
 * Counts, values, labels and times stay whole; stacks that become equal are added up.
 */
#pragma once

#include "profile/copy.h"

struct renaming {
	struct copier copier;
	bool adds_inlined; /* otherwise a frame gets inlined calls only in place of those it had */
	struct replacement *replacements; /* by id in from */
	struct frame_ids new_ids;
};

void renaming_init(struct renaming *renaming, const struct profile *from, bool drops_addresses);

/* calls is outermost first, and is copied. They get the frame's mapping and address. */
void renaming_set(struct renaming *renaming, uint32_t frame_id, const struct frame *calls,
		  size_t count);

/* profile is `from`, which is freed and replaced unless it would stay the same. */
void renaming_finish(struct renaming *renaming, struct profile **profile);
