/* Threads that each do their own part of some work, while the one that owns them waits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/threads/urgency.h"

struct crew_options {
	size_t size; /* a crew of one has no thread: its owner does the work */
	const char *name;
	enum pressure urgent_from;
	void (*begin)(size_t member); /* once on each thread; may be NULL */
	bool (*has_work)(void *context, size_t member);
	void (*work)(void *context, size_t member);
	void *context;
};

struct crew;

struct crew *crew_new(const struct crew_options *options);
void crew_free(struct crew *crew);

/* Returns 0 or -errno. Until then, the owner does all parts. */
int crew_start(struct crew *crew);

/* Returns when each member that has work has done it. */
void crew_run(struct crew *crew);
