/*
 * The names, files and lines of a process's functions. A script's number is never used twice in an
 * isolate, nor a function's in its script. But a thread may run several isolates, or have the id of
 * one that has ended, so a script is also known by its length.
 */
#pragma once

#include "base/table.h"
#include "runtime/v8/outline.h"
#include "runtime/v8/positions.h"

struct v8_script {
	const char *name; /* or NULL */
	int32_t line_offset;
	bool has_outline;
	const uint32_t *line_starts;
	const struct outline_method *methods;
	const char *class_names;
	size_t line_count, method_count;
};

struct v8_function {
	const char *name;
	const struct v8_script *script; /* NULL for a builtin, or one in C++ */
	int32_t start, end; /* in the script */
	uint64_t shared; /* where it was last seen */
	struct live_entry *entry; /* without a script */
	struct v8_function *namesake; /* of another isolate, with the same numbers; or NULL */

	uint64_t bytecode; /* where that was when it was last seen; with lines */
	struct v8_positions positions;
};

/* All that it points to is in the heap's cache. It starts zeroed but for the heap. */
struct v8_functions {
	struct v8_heap *heap;
	struct table functions, scripts;
};

/* As the sampler saw a function. */
struct v8_note {
	uint64_t shared;
	int32_t literal_id;
	uint32_t script_id;
	pid_t tid;
};

void v8_functions_clear(struct v8_functions *functions);

/* NULL if it is new, and is not at that address any more. */
struct v8_function *v8_function_of_note(struct v8_functions *functions, struct v8_note note);

/* For an address that was read just now. */
struct v8_function *v8_function_at(struct v8_functions *functions, uint64_t shared, pid_t tid);

/* 0 if it is not known, or not in the function. */
uint32_t v8_function_line(const struct v8_function *function, int32_t position);

/* By what an interpreted frame holds. */
uint32_t v8_function_line_in_bytecode(struct v8_heap *heap, struct v8_function *function,
				      uint64_t bytecode, uint64_t offset);
