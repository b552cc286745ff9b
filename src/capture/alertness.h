/*
 * Decides whether each new mapping wakes the reader.
 *
 * A wake-up lets a short-lived process's files be opened in time, but costs that process an
 * interrupt for each mapping. Familiar files can wait for a sample, which wakes the reader by
 * itself. Strange files come in groups, so the reader is alert for a while after each. It always is
 * where uprobes are placed, since a library runs without its breakpoints until it has been seen.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/options.h"

struct alertness {
	bool is_alert;
	uint64_t due_ns; /* of the next drain, if nothing wakes the reader before */

	bool is_always_alert;
	uint64_t poll_ns; /* or 0 */
	uint64_t dull_records; /* since the last that was strange */
};

struct alertness alertness_make(const struct capture_options *options);

/* After each drain, with its records of the side band. */
void alertness_note(struct alertness *alertness, size_t records, bool saw_strange, uint64_t now_ns);
