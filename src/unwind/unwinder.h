/*
 * Registers and stack bytes in, frames out. Both are untrusted, as are the unwind rules.
 * An unwinder holds a bounded cache of rules, and belongs to one thread.
 */
#pragma once

#include "base/cleanup.h"
#include "event/sample.h"
#include "process/code_location.h"
#include "profile/account.h"

#define UNWIND_MAX_FRAMES 16384

enum jit_kind {
	JIT_UNCLAIMED, /* no runtime's own walk has seen it, so a perf map may name it */
	JIT_FUNCTION,
	JIT_INLINED,
	JIT_PYTHON,
};

struct user_frame {
	/* Within the instruction that ran: a true return address has had 1 taken off. */
	uint64_t address;
	struct code_location code; /* of address */
	uint64_t sp; /* at most where its part of the stack starts; 0 if that is not known */
	const char *jit_name; /* NULL, until a runtime names anonymous code */
	const char *jit_file; /* or NULL */
	uint32_t jit_line; /* or 0 */
	enum jit_kind jit_kind;
};

struct user_stack_trace {
	struct user_frame *frames; /* innermost first; good until the next walk */
	size_t count;
	enum truncation truncation;
	bool guessed; /* a step was made without unwind data */
};

struct runtime_stepper;
struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
DEFINE_AUTO(struct unwinder *, unwinder_free)

/* Empties its cache of rules, and doubles the usual 2 MiB of that so many times. */
void unwinder_enlarge(struct unwinder *unwinder, unsigned int doublings);

/* For the walks from now on. It is borrowed, and may be NULL. */
void unwinder_set_runtime(struct unwinder *unwinder, const struct runtime_stepper *runtime);

/* For a sample with USER_STACK_COPIED or USER_STACK_WALKED. */
struct user_stack_trace unwinder_walk(struct unwinder *unwinder, const struct sample *sample,
				      const struct code_map *code);

/* For a caller's frame in a binary: whether a call is there, or the file cannot tell just now. */
bool unwinder_may_be_caller(enum abi abi, const struct code_location *code);
