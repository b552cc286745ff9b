/* Cuts untrusted text that comes in pieces into lines, and holds no more than one of them. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

#define INPUT_MAX_LINE_BYTES (16 * MIB)

/* All but visit and context start zeroed. */
struct input_lines {
	/* The line has no newline, and no NUL after it. */
	int (*visit)(void *context, const char *line, size_t len, struct error *err);
	void *context;
	uint64_t number; /* of the line in hand, from 1 */
	VECTOR(char) partial;
};

/* The text may be cut anywhere. */
int input_lines_feed(struct input_lines *lines, const char *text, size_t len, struct error *err);

/* Visits a last line that had no newline. */
int input_lines_finish(struct input_lines *lines, struct error *err);

void input_lines_done(struct input_lines *lines);
