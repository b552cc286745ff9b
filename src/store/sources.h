/*
 * The profiles that a question is put to: files, the agent's folders, and some in memory. A
 * folder's files are known by their names alone until one may be needed. It starts zeroed.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct source {
	char *path; /* "-" is stdin */
	struct profile *profile; /* if it has been read already */
	uint64_t named_us; /* the start that its name gives, or 0 */
	struct time_range range; /* empty if it does not say */
	bool knows_range;
	uint32_t folder; /* the same for the files of one; 0 for a file that was given itself */
	const char *sample_index;
};

struct sources {
	VECTOR(struct source) list; /* those of a folder in the order of time */
	uint32_t folder_count;
	const char *sample_index; /* for the files added from now on: which values count, or NULL */
};

/* A file, a folder of the agent, or a folder of such folders. */
int sources_add(struct sources *sources, const char *path, struct error *err);

/* Takes the profile, which stands for the files that start with it or later. */
void sources_add_latest(struct sources *sources, struct profile *profile);

void sources_done(struct sources *sources);

/* From the first start to the last end. It fails if a source does not tell its time. */
int sources_range(struct sources *sources, struct time_range *out, struct error *err);

/* Sets a flag for each source that has something within the range. From malloc(). */
bool *sources_choose(struct sources *sources, struct time_range range);

/* The caller frees the profile. -ENODATA is an empty file. */
int source_read(struct source *source, struct profile **out, struct error *err);

/* The path, or "stdin". */
const char *source_name(const struct source *source);
