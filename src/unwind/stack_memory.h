/* Reads from the pieces of a sample's stack, and says why a read failed. */
#pragma once

#include <string.h>

#include "event/sample.h"
#include "profile/account.h"

struct stack_memory {
	const struct sample *sample;
	struct stack_piece current; /* the last one read from, which mostly serves the next read */
	uint64_t missed_address; /* of the last read that failed, or 0 */
};

/* The slow path of stack_memory_read(). */
bool stack_memory_seek_and_read(struct stack_memory *stack, uint64_t address, size_t size,
				uint64_t *value);

/* Reads a number of 1 to 8 bytes. *value is left alone on failure. */
static inline bool stack_memory_read(struct stack_memory *stack, uint64_t address, size_t size,
				     uint64_t *value)
{
	uint64_t offset = address - stack->current.address;

	if (offset >= stack->current.size || stack->current.size - offset < sizeof(*value))
		return stack_memory_seek_and_read(stack, address, size, value);
	memcpy(value, stack->current.bytes + offset, sizeof(*value));
	*value &= UINT64_MAX >> (64 - 8 * size);
	return true;
}

/* Whether missed_address is in a page that the copy has tried, and found not to be in memory. */
bool stack_memory_is_in_hole(const struct stack_memory *stack);

/* Why missed_address is not in the sample. */
enum truncation stack_memory_miss_reason(const struct stack_memory *stack);
