#include "runtime/beam/stack.h"

#include "base/macros.h"
#include "runtime/beam/slots.h"
#include "unwind/stack_memory.h"

static uint32_t number_of(const struct script_frame *extent, uint64_t address)
{
	uint64_t index = (address - extent->code_key) / 8;

	return address % 8 == 0 && index < extent->detail ? (uint32_t)index + 1 : 0;
}

uint32_t beam_stack_top(const struct script_stack *notes, uint64_t in_register)
{
	const struct script_frame *frames = notes->frames;

	if (notes->frame_count < 2 || !beam_is_note(&frames[1], BEAM_NOTE_BELOW_STACK))
		return notes->frame_count > 1 && beam_is_note(&frames[1], BEAM_NOTE_STACK);

	uint32_t top = number_of(&frames[1], in_register);
	if (!top && notes->frame_count > 2 && beam_is_note(&frames[2], BEAM_NOTE_SAVED_STACK))
		return number_of(&frames[1], frames[2].code_key);
	return top;
}

static uint32_t find_top(const struct sample *sample, const struct user_stack_trace *native)
{
	for (size_t i = 0; i < native->count; i++) {
		if (beam_is_jit_frame(&native->frames[i]))
			return native->frames[i].detail;
	}
	return sample->script.frame_count > 1 &&
	       beam_is_note(&sample->script.frames[1], BEAM_NOTE_STACK);
}

/* How many words of the stack are known to be the function's own, where it goes on at pc. */
static uint32_t count_slots(const struct sample *sample, uint64_t pc, uint64_t top_address)
{
	struct stack_memory memory = { .sample = sample };
	uint64_t words[BEAM_CODE_BYTES / 8];
	size_t count = 0;

	while (count < ARRAY_SIZE(words) &&
	       stack_memory_read(&memory, (pc & ~7ULL) + 8 * count, 8, &words[count]))
		count++;

	struct cursor code = cursor_from(cursor_over(words, 8 * count), pc % 8);
	if (sample->abi == ABI_ARM64)
		return beam_arm64_count_slots(code);
	return beam_x86_count_slots(
		code, pc == sample->registers[BEAM_X86_PC] ? sample->registers : NULL, top_address);
}

static bool repeats(const struct script_frame *frame, const struct script_frame *inner)
{
	return frame->code_key && frame->code_key == inner->code_key &&
	       frame->position == inner->position;
}

bool beam_stack_sift(void *shared, const struct sample *sample, struct user_stack_trace *native,
		     struct script_frame *frames, size_t *count)
{
	bool has_stack = *count > 1;
	uint32_t top = find_top(sample, native);
	uint64_t top_address = has_stack ? frames[1].code_key + 8ULL * top - 8 : 0;
	uint64_t first_live = top ?: UINT64_MAX;
	size_t kept = 0;

	for (size_t i = 0; i < *count; i++) {
		struct script_frame frame = frames[i];

		if (beam_is_note(&frame, BEAM_NOTE_CODE) && top &&
		    (!frame.detail || frame.detail >= top)) {
			first_live = (frame.detail ? frame.detail + 1ULL : top) +
				     count_slots(sample, frame.code_key, top_address);
		} else if (frame.position >= 0 && (!frame.detail || frame.detail >= first_live) &&
			   !(kept && repeats(&frame, &frames[kept - 1]))) {
			frame.is_entry = false;
			frames[kept++] = frame;
		}
	}
	if (kept)
		frames[kept - 1].is_entry = true;
	*count = kept;
	return top || !has_stack;
}
