/*
 * Decides when a process is to be searched for moved text (moved_text.h), which a snapshot does.
 * Comparing costs much more than reading the mappings, so it needs a reason, and a program that
 * keeps giving reasons waits ever longer. It starts zeroed with each program.
 */
#pragma once

#include "process/address_space.h"

struct text_watch {
	bool is_wanted; /* a file's code has been replaced, or a look was undecided */
	bool awaits_move; /* huge pages have become executable, and mremap() is not reported */
	unsigned int looks;
	uint64_t next_look_ns;
};

/* Before the mapping goes into space. Returns whether it takes the place of a file's code. */
bool text_watch_see(struct text_watch *watch, const struct address_space *space,
		    const struct mapping_event *mapping);

/* Whether a look that the lookahead has started may be waited for. */
bool text_watch_is_eager(const struct text_watch *watch);

/* Whether text may have been moved since the last look. One is then due from next_look_ns on. */
bool text_watch_has_doubt(const struct text_watch *watch, const struct address_space *space,
			  const struct sample *sample);

/* A look has ended at that time, be it in failure. */
void text_watch_note_look(struct text_watch *watch, bool is_undecided, uint64_t time_ns);
