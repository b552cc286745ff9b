#include "runtime/hotspot/frames/frozen.h"

#include "runtime/hotspot/frames/caller.h"
#include "runtime/hotspot/variables.h"

#define WORD UINT64_C(8)
#define YIELD "jdk.internal.vm.Continuation.yield0"

bool hotspot_continuation_of(const struct sample *sample, struct hotspot_continuation *out)
{
	const struct script_frame *notes = sample->script.frames;

	if (sample->script.frame_count < HOTSPOT_NOTE_CHUNK)
		return false;
	*out = (struct hotspot_continuation){ notes[HOTSPOT_NOTE_ENTRY].code_key,
					      notes[HOTSPOT_NOTE_ENTRY].stack_address,
					      notes[HOTSPOT_NOTE_BARRIER].code_key };
	return true;
}

static uint64_t word_at(const struct hotspot_stack *stack, uint64_t base, int slot)
{
	uint64_t value = 0;

	stack_memory_read(stack->memory, base + (uint64_t)slot * WORD, WORD, &value);
	return value;
}

static size_t leave_interpreted(const struct hotspot_stack *stack, struct hotspot_frozen *frozen,
				struct hotspot_scope *scope)
{
	int bytecode_slot =
		stack->machine->bytecode_slot((unsigned int)hotspot_vm_facts(stack->vm)->major);
	uint64_t fp = frozen->record_sp + (word_at(stack, frozen->record_sp, -2) - 2) * WORD;

	if (fp <= frozen->record_sp || fp >= frozen->bottom)
		return 0;
	scope->method = hotspot_method_at(stack->vm, word_at(stack, fp, -HOTSPOT_METHOD_SLOT));
	if (!scope->method)
		return 0;
	scope->bci = hotspot_method_bci(scope->method, word_at(stack, fp, bytecode_slot));

	/* The slot above that of the bytecodes leads to the first local, where the frame ends. */
	uint64_t end = fp + (word_at(stack, fp, bytecode_slot + 1) + 1) * WORD;
	frozen->sp = fp + word_at(stack, fp, -HOTSPOT_SENDER_SP_SLOT) * WORD;
	frozen->record_sp = end >= frozen->bottom ? frozen->bottom : fp + 2 * WORD;
	return scope->bci >= 0;
}

static size_t leave_compiled(const struct hotspot_stack *stack, struct hotspot_frozen *frozen,
			     const struct hotspot_frame *frame, struct hotspot_scope *scopes)
{
	uint64_t end = frozen->sp + frame->code->frame_bytes;

	if (end <= frozen->record_sp || end > frozen->bottom + WORD)
		return 0;
	frozen->record_sp = frozen->sp = end + 2 * WORD >= frozen->bottom ? frozen->bottom : end;
	return hotspot_code_scopes(stack->vm, frame->code, hotspot_true_pc(stack, frame), true,
				   scopes);
}

static size_t leave_frame(const struct hotspot_stack *stack, struct hotspot_frozen *frozen,
			  struct hotspot_scope *scopes)
{
	struct hotspot_frame frame = {
		.pc = word_at(stack, frozen->record_sp, -1) & stack->code_address_mask,
		.sp = frozen->sp,
	};

	frame.code = hotspot_code_at(stack->vm, frame.pc);
	if (frame.code && frame.code->kind == HOTSPOT_COMPILED)
		return leave_compiled(stack, frozen, &frame, scopes);
	return hotspot_interpreter_awaits_method(stack->vm, frame.pc)
		       ? leave_interpreted(stack, frozen, scopes)
		       : 0;
}

/* Returns false after the last. */
static bool begin_chunk(const struct script_stack *notes, struct hotspot_frozen *frozen)
{
	size_t index = HOTSPOT_NOTE_CHUNK + frozen->chunks_begun++;

	if (index >= notes->frame_count)
		return false;
	frozen->record_sp = frozen->sp = notes->frames[index].code_key;
	frozen->bottom = frozen->sp + (uint32_t)notes->frames[index].position;
	return true;
}

size_t hotspot_frozen_next(const struct hotspot_stack *stack, struct hotspot_frozen *frozen,
			   struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES])
{
	const struct script_stack *notes = &stack->memory->sample->script;

	frozen->truncation = TRUNCATION_RUNTIME;
	if (frozen->record_sp >= frozen->bottom && !begin_chunk(notes, frozen)) {
		if (notes->walk == SCRIPT_WALK_WHOLE && frozen->frames_read)
			frozen->truncation = TRUNCATION_NONE;
		return 0;
	}
	stack->memory->missed_address = 0;

	size_t count = leave_frame(stack, frozen, scopes);
	if (stack->memory->missed_address) {
		if (notes->walk == SCRIPT_WALK_CUT)
			frozen->truncation = TRUNCATION_STACK_CAP;
		return 0;
	}

	/*
	 * At the end of a freeze, the frames on the stack are in the chunk as well. The first there
	 * is then the one that yields, or a frame that has called the VM and so has been refused
	 * above.
	 */
	if (count && !frozen->frames_read &&
	    (!scopes[0].method || strcmp(scopes[0].method->name, YIELD) == 0))
		return 0;
	frozen->frames_read++;
	return count;
}
