/*
 * Follows each program, from a fork or exec to an exec or exit, so that its perf map is opened
 * while it lives and serves only its own samples. That has to run ahead of the process table, and
 * so has a table of its own. Any thread may call these; none of them blocks.
 */
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "event/event.h"
#include "runtime/perf_map/file.h"

#define PROGRAM_MAX_ANCESTORS 4
#define PROGRAM_RUNNING UINT64_MAX /* as its end */

struct program {
	/* Under the lock. */
	pid_t pid;
	uint64_t begin_ns; /* 0 if it was not seen to begin */
	uint64_t first_seen_ns, last_seen_ns, end_ns, next_look_ns;
	bool after_jit; /* the program before the exec generated code */
	struct perf_map_file *file;
	struct program *earlier; /* with the same pid */
	struct program *parent; /* whose code it has inherited, as of begin_ns */
	size_t ancestors, references;

	/* For those that walk. */
	struct perf_map *map;
	uint64_t read_ns, start_time_ns;
	uint32_t exec_count;
	bool was_sampled, was_warned_of;
	bool lacks_map; /* it has a file, but the last read ran out of time or memory */
};

struct programs {
	pthread_mutex_t lock; /* never held across I/O */
	struct table by_pid; /* the latest struct program * */
	size_t count;
	size_t holders; /* programs that may keep descriptors */
};

/* A program and its ancestors, each with the time at which its code is of interest. */
struct lineage {
	struct {
		struct program *program;
		uint64_t time_ns;
	} items[PROGRAM_MAX_ANCESTORS + 1];
	size_t count;
};

/* These two take the lock. The lineage is empty if no map can name the sample's frames. */
void programs_see_event(struct programs *programs, const struct event *event, bool selected);
struct lineage programs_lineage_of(struct programs *programs, const struct event *sample,
				   bool has_generated_code);

/* These two need it. The first ends a program that has gone unnoticed, or looks for its file. */
void programs_check_on(struct programs *programs, struct program *program, uint64_t horizon_ns);
void programs_take_file_away(struct programs *programs, struct program *program);

bool program_is_jit(const struct program *program); /* false for NULL */

/* For so long that it may have ended without our being told. */
bool program_is_quiet(const struct program *program, uint64_t horizon_ns);
