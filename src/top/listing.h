/*
 * What top lists of a profile: who used the time, and in which functions. Names come from other
 * processes, and may hold any byte.
 */
#pragma once

#include "format/view/function_totals.h"

#define QUERY_MAX_STEPS 64

enum subject {
	SUBJECT_CONTAINER,
	SUBJECT_APP,
	SUBJECT_UNIT,
	SUBJECT_CGROUP,
	SUBJECT_PROGRAM, /* all processes of one name */
	SUBJECT_PROCESS,
	SUBJECT_THREAD, /* all threads of one name */
	SUBJECT_FUNCTION,
};

/* A row that was opened. Each function after the first is a caller of the one before. */
struct step {
	enum subject subject;
	uint64_t id;
	char name[160];
};

struct query {
	enum subject owners; /* what to list until a step narrows it */
	struct step steps[QUERY_MAX_STEPS];
	size_t step_count;
	const char *filter; /* part of the name of an owner or a function, in any case; or "" */
	enum function_order order;
};

struct row {
	uint64_t id; /* the same from one profile to the next */
	char *name;
	enum frame_kind kind; /* FRAME_ROOT for an owner, and for the lack of a caller */
	int64_t pid; /* of a process, as are the next two, which are the profile's and may be NULL
		      */
	const char *app, *unit;
	size_t process_count; /* of an owner */
	bool matches; /* the filter, by its own name */
	uint64_t self, total;
	uint64_t off_cpu; /* of total */
	uint64_t kernel, io_wait, runnable, over_quota; /* of an owner's total */
};

struct rows {
	struct row *items; /* as in VECTOR(); hottest first */
	size_t count, capacity;
};

enum pane {
	PANE_OWNERS,
	PANE_FUNCTIONS,
	PANE_COUNT
};

struct listing {
	enum subject owners;
	const struct step *callee; /* the functions are its callers; or NULL. In the query. */
	struct rows panes[PANE_COUNT];
	uint64_t whole; /* what the steps leave, before the filter */
	struct profile *shown; /* the stacks behind the rows */
};

void listing_init(struct listing *listing, const struct profile *profile,
		  const struct query *query);
/* Also takes a zeroed one, and leaves one. */
void listing_done(struct listing *listing);
