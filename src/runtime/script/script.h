/*
 * Runtimes whose frames lie on the heap, and may be gone a moment after the sample. BPF walks them
 * (bpf/script/), gives each the key of its code, and describes a code once. This folder keeps the
 * descriptions, and merges the frames with the native ones.
 */
#pragma once

#include "base/cursor.h"
#include "capture/outside/copy.h"
#include "event/source.h"
#include "unwind/unwinder.h"

enum loop_role {
	LOOP_ROLE_NONE, /* not in an interpreter's file */
	LOOP_ROLE_OTHER,
	LOOP_ROLE_LOOP, /* the function that executes a run, or a part that was split off it */
	LOOP_ROLE_HANDLER, /* of one instruction; if a loop has called it, the run replaces both */
	LOOP_ROLE_TRAMPOLINE, /* only there to call a loop, and left out */
	LOOP_ROLE_COMPILED, /* by a JIT that keeps the frames up, but not their lines; left out */
};

/* Both from malloc(), in UTF-8 as far as the runtime has that. */
struct script_names {
	char *name, *file;
	uint64_t mark; /* the runtime's own, for its refine() */
};

/* The strings are good until the cache of codes next learns or evicts. */
struct script_source {
	const char *name; /* NULL if the code is not known */
	const char *file; /* or NULL */
	uint32_t line; /* or 0 */
	bool is_hidden;
	uint64_t mark;
};

struct script_lines {
	unsigned int version;
	int32_t first_line;
	struct cursor bytes;
	bool is_cut;
};

struct script_runtime {
	enum frame_kind kind;
	sampler_object *sampler; /* its walk, compiled for BPF */
	outside_walk *walk_outside; /* the same, for sleeping threads */

	/* It adds so little that a program which hosts another runtime too is left to that one. */
	bool gives_way;

	/* For runs without addresses: each loop of a whole stack has one, as no fiber shares it. */
	bool has_run_for_each_loop;

	/* Without these, the frames are only notes for the runtime's steps, and are not merged. */

	/* False for a code of the interpreter's own, which its tracebacks would not show. */
	bool (*describe)(const struct script_code *code, struct script_names *out);
	/* Adds what only the state of the sample's program can tell of a code. May be NULL. */
	void (*refine)(void *state, const struct sample *sample, struct script_source *source);
	/* The line at a frame's position, or 0. May be NULL if the position is the line. */
	uint32_t (*line_at)(struct script_lines lines, uint32_t position);
	/* Of a native frame. Those before it are inside it. */
	enum loop_role (*role)(void *shared, const struct sample *sample,
			       const struct user_stack_trace *native, size_t index);
	/*
	 * For a walk that needs the native frames to be understood; may be NULL. In a copy of the
	 * sample's frames, it takes out those that do not run, and may give the runs their
	 * addresses. False if some are missing. If it cannot place them, it truncates the native
	 * stack.
	 */
	bool (*sift)(void *shared, const struct sample *sample, struct user_stack_trace *native,
		     struct script_frame *frames, size_t *count);
};
