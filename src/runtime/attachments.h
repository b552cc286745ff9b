/* The runtimes of one program, which live in its struct process. For the unwinding thread. */
#pragma once

#include "process/process.h"
#include "runtime/builds.h"

#define MAX_ATTACHMENTS 4

/* A runtime of the table, for as long as the recording lasts. */
struct open_runtime {
	const struct runtime *runtime;
	void *shared;
};

struct open_runtimes {
	struct open_runtime *items; /* as in VECTOR(), and in the order of the table */
	size_t count, capacity;
};

struct attachment {
	const struct runtime *runtime;
	void *state;
	char version[RUNTIME_VERSION_SIZE];
	bool is_of_executable;
	bool has_obstacle; /* so it has no state, and only gives the summary a name */
};

struct attachments {
	uint64_t files_added; /* to the process, when it was last looked at */
	uint64_t next_look_ns, pause_ns; /* for a file that could not be probed */
	/* The samples that had generated code, by whether any of it was named. */
	uint64_t named, unnamed;
	struct code_pages *code_pages; /* for generated code that none of them steps through */
	size_t count;
	struct attachment items[]; /* at most MAX_ATTACHMENTS */
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define attachments_for_each(attachment, attachments)                                              \
	for (struct attachment *attachment = (attachments) ? (attachments)->items : NULL;          \
	     attachment && attachment < (attachments)->items + (attachments)->count; attachment++) \
		if (!attachment->has_obstacle)
// NOLINTEND(bugprone-macro-parentheses)

/* runtime must be among them. */
const struct open_runtime *open_runtimes_find(const struct open_runtimes *open,
					      const struct runtime *runtime);

/* Attaches the runtimes that the process has mapped since the last call. It may wait for files. */
struct attachments *attachments_update(struct process *process, uint64_t time_ns,
				       const struct open_runtimes *open,
				       struct runtime_builds *builds);

/* The one that the summary names, or NULL. *version is good until the detachment, or NULL. */
const struct runtime *attachments_principal(const struct process *process,
					    const struct open_runtimes *open, const char **version);

void attachments_detach(struct process *process);
