#include "unwind/stack_memory.h"

#include "base/macros.h"

#define MAX_HOLE_BYTES (256 * KIB)
#define PAGE_BYTES (4 * KIB)
#define FRAME_RECORD_BYTES 16

/* The index of the first piece that starts above address. */
static size_t first_piece_above(const struct sample *sample, uint64_t address)
{
	size_t low = 0, high = sample->piece_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (sample->pieces[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A number may lie across pieces that touch. */
bool stack_memory_seek_and_read(struct stack_memory *stack, uint64_t address, size_t size,
				uint64_t *value)
{
	uint8_t bytes[sizeof(*value)] = { 0 };

	for (size_t done = 0; done < size;) {
		size_t next = first_piece_above(stack->sample, address + done);

		if (next)
			stack->current = stack->sample->pieces[next - 1];

		uint64_t offset = address + done - stack->current.address;
		if (offset >= stack->current.size) {
			stack->missed_address = address;
			return false;
		}

		size_t len = MIN(size - done, stack->current.size - offset);
		memcpy(bytes + done, stack->current.bytes + offset, len);
		done += len;
	}
	memcpy(value, bytes, sizeof(*value));
	return true;
}

bool stack_memory_is_in_hole(const struct stack_memory *stack)
{
	const struct sample *sample = stack->sample;
	size_t next = first_piece_above(sample, stack->missed_address);

	if (next == 0)
		return false;
	if (sample->ends_in_hole &&
	    (next == sample->piece_count || sample->pieces[next].size <= FRAME_RECORD_BYTES))
		return stack->missed_address - sample->pieces[next - 1].address -
			       sample->pieces[next - 1].size <
		       PAGE_BYTES;
	return next < sample->piece_count && sample->pieces[next].size > FRAME_RECORD_BYTES &&
	       sample->pieces[next].address - stack->missed_address < MAX_HOLE_BYTES;
}

enum truncation stack_memory_miss_reason(const struct stack_memory *stack)
{
	const struct sample *sample = stack->sample;

	return !sample->capped || first_piece_above(sample, stack->missed_address) == 0 ||
			       stack_memory_is_in_hole(stack)
		       ? TRUNCATION_STACK_UNREADABLE
		       : TRUNCATION_STACK_CAP;
}
