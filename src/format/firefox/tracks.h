/* A profile's moments, by thread and in the order of time. */
#pragma once

#include "profile/identity.h"

struct track_entry {
	struct moment moment;
	int64_t pid;
	int64_t value; /* negative for what a diff had before */
};

struct track {
	const struct track_entry *items;
	size_t count;
	struct identity identity; /* of its last entry, and with a tid */
};

struct tracks {
	VECTOR(struct track) list;
	VECTOR(struct track_entry) entries;
	uint64_t origin_us;
};

/* In a profile without times, each stack is at the start. */
void tracks_init(struct tracks *tracks, const struct profile *profile);
void tracks_done(struct tracks *tracks);
