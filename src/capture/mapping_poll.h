/*
 * Decides whether each new mapping wakes the reader, or the reader polls for them.
 *
 * A wake-up lets a short-lived process's files be opened in time, but costs that process an
 * interrupt for each mapping. In a storm of programs whose files are all held already, that buys
 * nothing. The first file that has to be opened ends the polling, and BPF wakes the reader for a
 * program that is new.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/options.h"

struct mapping_poll {
	bool is_polling;
	uint64_t due_ns; /* of the next drain, if nothing wakes the reader before */

	uint64_t interval_ns;
	uint64_t since_ns, records; /* in a row that could have waited */
};

/* The longest that polling makes a record wait, or 0 if it is never used. */
uint64_t mapping_poll_interval_ns(const struct capture_options *options);

struct mapping_poll mapping_poll_make(uint64_t interval_ns);

/* After each drain. is_urgent if it started work that cannot wait. */
void mapping_poll_note(struct mapping_poll *poll, size_t records, bool is_urgent, uint64_t now_ns);
