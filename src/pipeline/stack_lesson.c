#include "pipeline/stack_lesson.h"

#include "base/macros.h"
#include "unwind/stack_memory.h"

#define MIN_FRAME_BYTES (32 * KIB)
#define MAX_FRAME_BYTES (64 * MIB) /* past that, the caller is on another stack */
/* At either end of a frame: saved registers, and arguments. */
#define EDGE_BYTES 512
#define PAGE_BYTES (4 * KIB)
/* Above them, arm64 may have a signature. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

static bool find_slot(const struct sample *sample, uint64_t from, uint64_t return_address,
		      struct stack_gap *gap)
{
	struct stack_memory stack = { .sample = sample };

	for (uint64_t slot = from + EDGE_BYTES - 8; slot >= from; slot -= 8) {
		if (stack_memory_read(&stack, slot, 8, &gap->return_address) &&
		    (gap->return_address & ADDRESS_MASK) == return_address) {
			gap->slot = slot;
			return true;
		}
	}
	return false;
}

static bool gap_between(uint64_t low, uint64_t high, struct stack_gap *gap)
{
	*gap = (struct stack_gap){ .start = roundup(low + EDGE_BYTES, PAGE_BYTES),
				   .end = (high - EDGE_BYTES) / PAGE_BYTES * PAGE_BYTES };
	return low && high - low >= MIN_FRAME_BYTES && high - low <= MAX_FRAME_BYTES;
}

bool stack_lesson_of(const struct sample *sample, const struct user_stack_trace *trace,
		     struct stack_lesson *lesson)
{
	bool is_cut = trace->truncation == TRUNCATION_STACK_CAP ||
		      trace->truncation == TRUNCATION_STACK_UNREADABLE;

	if (!sample->is_large && !is_cut)
		return false;
	*lesson = (struct stack_lesson){
		.missed_address = is_cut ? trace->missed_address : 0,
		.is_deep_fiber = trace->truncation == TRUNCATION_STACK_CAP && sample->may_be_fiber,
	};
	for (size_t i = 0; i < trace->count && lesson->gap_count < MAX_STACK_GAPS; i++) {
		const struct user_frame *frame = &trace->frames[i];
		struct stack_gap *gap = &lesson->gaps[lesson->gap_count];

		if (i + 1 == trace->count)
			lesson->gap_count += gap_between(frame->sp, lesson->missed_address, gap);
		else
			lesson->gap_count +=
				gap_between(frame->sp, frame[1].sp, gap) &&
				(find_slot(sample, frame[1].sp - EDGE_BYTES, frame[1].address + 1,
					   gap) ||
				 find_slot(sample, frame->sp, frame[1].address + 1, gap));
	}
	return lesson->gap_count || is_cut;
}
