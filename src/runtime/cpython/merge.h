/*
 * Puts a sample's Python frames into its native stack. A run is the frames that one call of the
 * eval loop executes, and it takes the place of that call. A merger belongs to one thread.
 */
#pragma once

#include "runtime/cpython/codes.h"
#include "runtime/cpython/loop.h"
#include "unwind/unwinder.h"

/* All that merging needs of an interpreter's file, so that tests can stand in for one. */
struct python_role_map {
	enum python_role (*role)(void *context, const struct code_location *code, enum abi abi);
	void *context;
};

struct python_merger;

/* codes is borrowed. */
struct python_merger *python_merger_new(struct python_codes *codes, struct python_role_map roles);
void python_merger_free(struct python_merger *merger);

/* Replaces the trace's frames with ones that are good until the next call, as far as codes' are. */
void python_merge(struct python_merger *merger, const struct sample *sample,
		  struct user_stack_trace *trace);
