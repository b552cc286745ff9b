/* A question to stored profiles: which time, whose samples and which stacks. It starts zeroed. */
#pragma once

#include <stdatomic.h>

#include "format/filter.h"
#include "format/format.h"
#include "profile/excerpt.h"
#include "profile/merge.h"
#include "store/sources.h"
#include "store/when.h"

/* Each gives a name for the code, the option or parameter, its value and its help. */
/* clang-format off */
#define FOR_EACH_QUERY_TERM(X)                                                                     \
	X(since, "since", "TIME", "From 10m (ago), 14:05, a date and time, or +2.5s after the start") \
	X(until, "until", "TIME", "Up to such a time")                                             \
	X(pid, "pid", "PID[,PID...]", "These processes")                                           \
	X(comm, "comm", "GLOB", "Processes with such a name; repeatable, as are the next six")     \
	X(app, "app", "GLOB", "Processes that run such a script, jar or program")                  \
	X(unit, "unit", "GLOB", "Processes in such a unit of systemd")                             \
	X(cgroup, "cgroup", "PATH", "This cgroup and those below it")                              \
	X(container, "container", "ID|NAME", "This container")                                     \
	X(pod, "pod", "[NAMESPACE/]GLOB", "Pods with such a name")                                 \
	X(host, "host", "GLOB", "Hosts with such a name")                                          \
	X(min_wait, "min-wait", "TIME", "Only the waits that are at least this long")              \
	X(include, "include", "REGEX", "Keep only stacks that match, in a frame or as a;b;c; repeatable") \
	X(exclude, "exclude", "REGEX", "Drop stacks that match; repeatable")                       \
	X(hide, "hide", "REGEX", "Remove these frames; their time goes to the caller; repeatable") \
	X(group_by, "group-by", "KEY[,KEY...]",                                                    \
	  "New root frames: comm, pid, thread, container, pod, app, unit, cgroup, host")
/* clang-format on */

struct stored_query {
	struct when since, until;
	struct selector selector;
	struct filter filter, hidden;
	struct grouping grouping;
	uint64_t min_wait_ns;

	/* What the outputs show. All else is dropped early, which saves time and memory. */
	bool keeps_times, keeps_waits, keeps_addresses;

	/* If set, it may replace each file's profile before stacks are judged. Any thread calls it.
	 */
	void (*name_frames)(void *namer, struct profile **profile, bool drops_addresses);
	void *namer;

	/* A file without times belongs only to the window that has its middle, and not to all. */
	bool allots_files;
	atomic_bool is_abandoned; /* another thread may set it, to end a run early */
};

/* The value must outlive the query. */
int query_set(struct stored_query *query, const char *term, const char *value, struct error *err);
void query_cater_for(struct stored_query *query, const struct format *format);
void query_done(struct stored_query *query);

static inline bool query_has_window(const struct stored_query *query)
{
	return query->since.kind != WHEN_UNSET || query->until.kind != WHEN_UNSET;
}

/* TIME_RANGE_ALL if it has no window. A failure names the range that there is. */
int query_window(const struct stored_query *query, struct sources *sources, struct time_range *out,
		 struct error *err);

struct query_notes {
	struct merge_notes merge;
	size_t whole_files; /* that have no times, and reach beyond the window */
	size_t unlabelled_files; /* which a filter has therefore left out */
	size_t serviceless_files; /* without the app, unit or cgroup that was asked for */
	uint64_t grain_us; /* of times that are coarse for the window */
	uint64_t covered_us; /* how much of the window each file had, added up */
};

/* Warns of what makes the result less than exact. */
void query_notes_log(const struct query_notes *notes);

/* Adds up what the sources have of it. Notes are only ever added to. The caller frees the profile.
 */
int query_run(const struct stored_query *query, struct sources *sources, struct time_range window,
	      struct tally *out, struct query_notes *notes, struct error *err);
