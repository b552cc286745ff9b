/*
 * The inside of a very large frame, which a copy of the stack can leave out, since unwinding reads
 * only a frame's two ends. The unwinder finds them, and the sampler skips them in later samples of
 * the thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_STACK_GAPS 8

struct stack_gap {
	uint64_t start, end; /* of whole pages */
	/*
	 * The frame is taken to be there while its return address is. Both are 0 if it was not
	 * seen.
	 */
	uint64_t slot, return_address;
};

/* What one walk has shown of a thread's stack. */
struct stack_lesson {
	struct stack_gap gaps[MAX_STACK_GAPS];
	size_t gap_count;
	uint64_t missed_address; /* that it needed and lacked, or 0 */
	bool is_deep_fiber; /* it was cut, and its top is not known */
};
