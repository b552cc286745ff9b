/* The anonymous memory that one process has mapped, as ranges that never overlap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapped_range {
	uint64_t start, end;
	uint64_t block; /* or 0, if it was not drawn */
	bool is_reserved;
};

/* It starts zeroed. */
struct mapped_ranges {
	void *tree;
	size_t count;
};

/* Nothing may be there. */
void mapped_ranges_add(struct mapped_ranges *ranges, struct mapped_range range);

/* Adds the parts of it at which there is nothing. */
void mapped_ranges_fill(struct mapped_ranges *ranges, struct mapped_range range);

/* Takes out some part that lies between start and end. False once there is none. */
bool mapped_ranges_take(struct mapped_ranges *ranges, uint64_t start, uint64_t end,
			struct mapped_range *part);

void mapped_ranges_done(struct mapped_ranges *ranges);
