/*
 * The seam for language runtimes. Each has a folder here, fills in one struct runtime, and has a
 * line in table.c. docs/internals/adding-a-runtime.md goes through it.
 *
 * Any operation may be NULL. Unless one says otherwise, it runs alone. But on a large host several
 * processes are attached to, walked and named at once, so what those change in `shared` needs a
 * lock. All that a runtime reads of a process or its files is untrusted.
 */
#pragma once

#include "base/intern.h"
#include "binary/elf_image.h"
#include "container/id.h"
#include "event/event.h"
#include "event/source.h"
#include "runtime/script/place.h"
#include "unwind/runtime_stepper.h"

#define RUNTIME_VERSION_SIZE 24
#define RUNTIME_MAX_FILE_NAMES 4

struct runtime;
struct script_runtime;

/* What is known of one file that holds a runtime. It is copied freely. */
struct runtime_build {
	const struct runtime *runtime;
	struct script_place place;
	uint64_t end_offset; /* of its segments in the file, to which a program may be appended */

	/* The probe fills in these. */
	char version[RUNTIME_VERSION_SIZE]; /* or "" */
	const char *obstacle; /* why its frames cannot be had, for a warning; or NULL */
	bool needs_no_sampler; /* although its runtime has one */
	struct script_layout layout; /* the runtime's own */
};

/* What the recording offers. It outlives every runtime. */
struct runtime_host {
	struct event_source source;
	bool wants_lines;
};

/* A process that has a build mapped. */
struct runtime_target {
	pid_t pid;
	uint64_t time_ns; /* at which it had */
	uint64_t address; /* in the build's code */
	const struct runtime_build *build; /* borrowed for the call */
};

/* What a program has left behind. */
struct runtime_remains {
	bool is_notable; /* its failure is reported, even if it was never sampled */
	char container_id[CONTAINER_ID_SIZE]; /* empty outside one */
	char *report_path; /* of a crash report as the program saw it, to free; or NULL */
};

struct runtime {
	const char *name; /* as the summary has it */
	const char *title; /* as messages have it */
	/* Globs. They give the summary a name where no probe does, as for a file that is gone. */
	const char *file_names[RUNTIME_MAX_FILE_NAMES];
	const char *advice; /* for a process whose generated code has mostly no names */

	/* Once a file of 1 MiB or more, in a job. Returns whether the file holds this runtime. */
	bool (*probe)(const struct elf_image *elf, const char *path, struct runtime_build *build);
	bool is_small; /* so it is shown the files from 256 KiB on as well */

	/* Once a recording. What it returns is the `shared` of all that follows. */
	void *(*open)(const struct runtime_host *host);
	void (*close)(void *shared);
	void (*tidy)(void *shared, uint64_t horizon_ns); /* about twice a second */
	bool (*evict)(void *shared, size_t bytes); /* returns whether it had any */

	/* These two come at once and in any order, on other threads, and must not block. */
	void (*see_event)(void *shared, const struct event *event, bool selected); /* no samples */
	void (*see_target)(void *shared, const struct runtime_target *target);
	/* At an exit or an exec of any process. */
	void (*end_program)(void *shared, const struct event *event,
			    struct runtime_remains *remains);

	/*
	 * Once a program, at its first sample with the build. The state lives in the process, and
	 * goes at its exec or exit. Without attach, it is `shared`.
	 */
	void *(*attach)(void *shared, const struct runtime_target *target);
	void (*detach)(void *state);
	const char *(*version)(void *state); /* if the build does not tell; or NULL */
	size_t (*evict_state)(void *state); /* frees what can be read again, and says how much */
	void (*expire_state)(void *state); /* every few minutes */

	/* For frames on the machine stack. A walk is begin, steps and confirm. */
	void (*foresee)(void *state, const struct event *sample); /* each of a batch, beforehand */
	/* Returns whether to take part. */
	bool (*begin)(void *state, const struct event *sample, const struct code_map *code);
	enum runtime_outcome (*step)(void *state, struct runtime_step *step);
	bool steps_in_files; /* it is offered all frames, and not only those of generated code */
	bool (*confirm)(void *state); /* false if what the steps read has changed: walk again */

	/* For frames on the heap, which BPF walks. */
	const struct script_runtime *script;

	/* After the walk of any process. Names that others could free are to be copied to `names`.
	 */
	void (*name_frames)(void *shared, const struct event *sample,
			    struct user_stack_trace *trace, struct intern *names);
};

/* Whether the file's name is one of the runtime's. */
bool runtime_has_file_name(const struct runtime *runtime, const char *path);

/* For a runtime that reads a process's memory late: has its samples come at once for a while. */
void runtime_hurry(const struct runtime_host *host, enum promptness promptness, uint64_t time_ns);
