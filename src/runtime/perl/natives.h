/*
 * Finds the calls of Perl's loop in a native stack, and tells by its caller how each was started.
 * It goes by exported functions, so stripped files will do. Any thread may use it.
 */
#pragma once

#include "runtime/perl/layout.h"
#include "runtime/runtime.h"
#include "runtime/script/script.h"

#define PERL_MAX_LOOPS 256

struct perl_loop {
	size_t index; /* of the native frame */
	uint64_t caller_end; /* where the frame that has started it ends on the stack, or 0 */
	enum perl_entry entry;
};

struct perl_loops {
	struct perl_loop items[PERL_MAX_LOOPS]; /* innermost first */
	size_t count;
	bool is_cut;
};

void *perl_natives_new(const struct runtime_host *host);
void perl_natives_free(void *natives);

enum loop_role perl_natives_role(void *natives, const struct code_location *code, enum abi abi);

void perl_natives_find_loops(void *natives, const struct user_stack_trace *native, enum abi abi,
			     struct perl_loops *out);
