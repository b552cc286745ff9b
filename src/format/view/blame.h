/*
 * Which function a person would hold to account for a stack: the innermost of the application. The
 * kernel, libraries, the interpreter and code without names count for their caller.
 */
#pragma once

#include "format/view/function_totals.h"

struct blamer {
	const struct profile *profile;
	struct function_totals totals;
	uint8_t *ranks; /* by frame id */
	struct intern texts;
};

/* The texts are printable, and last as long as the blamer. */
struct blame {
	const char *function;
	const char *within; /* where the function's time went, or NULL for its own code */
	const char *wait; /* "[sleep]" and so on, or NULL */
	size_t place; /* of the function, in the stack's own half */
	const char *waker; /* the thread that ended the wait, "[interrupt]", or NULL */
	const char *waker_function; /* NULL if it has none */
};

void blamer_init(struct blamer *blamer, const struct profile *profile);
void blamer_done(struct blamer *blamer);

/* As function_totals has it. */
const char *blamer_name_at(const struct blamer *blamer, struct stack stack, size_t place);

/* How many of its first frames say whose it is. Collapsed stacks mark none, and have one;
 * other tools' pprof has none. */
size_t blamer_owner_depth(const struct blamer *blamer, struct stack stack);

struct blame blame_of(struct blamer *blamer, struct stack stack);
