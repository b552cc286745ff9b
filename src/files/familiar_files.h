/*
 * The files that have been opened before, by the numbers and the path that a mapping shows. Another
 * file can have the same, so this never says which file is mapped: only whether opening it can
 * wait for a sample. It starts zeroed, and any thread may use it.
 */
#pragma once

#include <stdatomic.h>

#include "event/event.h"

#define FAMILIAR_FILE_SETS 2048
#define FAMILIAR_FILE_WAYS 4

enum familiarity {
	FILE_IS_STRANGE,
	FILE_IS_WATCHED, /* familiar, but somebody wants to hear of each mapping */
	FILE_IS_FAMILIAR,
};

/* An entry is part of a key, with the familiarity in its lowest bits. */
struct familiar_files {
	_Atomic(uint32_t) sets[FAMILIAR_FILE_SETS][FAMILIAR_FILE_WAYS];
	atomic_uint evictions;
};

uint64_t familiar_files_key(const struct mapping_event *mapping, uint64_t path_hash);

enum familiarity familiar_files_find(const struct familiar_files *files, uint64_t key);
void familiar_files_note(struct familiar_files *files, uint64_t key, enum familiarity familiarity);
