/*
 * Registers and stack bytes in, frames out. Both are untrusted, as are the unwind rules.
 * An unwinder holds a bounded cache of rules, and belongs to one thread.
 */
#pragma once

#include "base/cleanup.h"
#include "event/sample.h"
#include "process/code_location.h"
#include "profile/account.h"
#include "profile/frame_kind.h"

#define UNWIND_MAX_FRAMES 16384

struct user_frame {
	/* Within the instruction that ran: a true return address has had 1 taken off. */
	uint64_t address;
	struct code_location code; /* of address */
	uint64_t sp; /* at most where its part of the stack starts; 0 if that is not known */

	/* FRAME_NATIVE until a runtime claims it. One that has no name then is [unknown]. */
	enum frame_kind kind;
	uint32_t line; /* or 0 */
	const char *name, *file; /* or NULL */
	bool shows_file; /* even without --lines, as all frames of some kinds do */
	bool is_vague; /* the name is only a kind, so a symbol's or a perf map's is better */
	uint32_t detail; /* what a runtime's step has to tell its sift() */
};

struct user_stack_trace {
	struct user_frame *frames; /* innermost first; good until the next walk */
	size_t count;
	bool has_refused_frame; /* one more lies past them, in a file where no call precedes it */
	enum truncation truncation;
	uint64_t missed_address; /* in the stack, if it ended for want of that; or 0 */
	bool guessed; /* a step was made without unwind data */
	bool lacked_memory; /* the budget refused something that would have added to it */
};

struct runtime_stepper;
struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
DEFINE_AUTO(struct unwinder *, unwinder_free)

/* Empties its cache of rules, and doubles the usual 2 MiB of that so many times. */
void unwinder_enlarge(struct unwinder *unwinder, unsigned int doublings);

/* For a sample that has a user stack. runtime may be NULL. */
struct user_stack_trace unwinder_walk(struct unwinder *unwinder, const struct sample *sample,
				      const struct code_map *code,
				      const struct runtime_stepper *runtime);

/* For a caller's frame in a binary: whether a call is there, or the file cannot tell just now. */
bool unwinder_may_be_caller(enum abi abi, const struct code_location *code);
