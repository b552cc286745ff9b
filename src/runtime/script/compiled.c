#include "runtime/script/compiled.h"

enum runtime_outcome compiled_code_leave(struct runtime_step *step, const char *name, uint64_t sp,
					 uint64_t pc)
{
	const struct architecture *arch = step->walk->arch;
	struct user_frame *frame = &step->position.frame;

	frame->sp = step->registers->values[arch->sp];
	frame->kind = FRAME_JIT;
	frame->name = name;
	frame->is_vague = true;
	if (!walk_add_frame(step->walk, &step->position)) {
		step->truncation = TRUNCATION_DEPTH_LIMIT;
		return RUNTIME_STOPPED;
	}
	registers_set(step->registers, arch->sp, sp);
	registers_set(step->registers, arch->pc, pc);
	step->walk->guessed = true;
	return RUNTIME_STEPPED;
}

enum loop_role compiled_code_role(void *loops, const struct sample *sample,
				  const struct user_stack_trace *native, size_t index)
{
	const struct user_frame *frame = &native->frames[index];

	if (frame->is_vague && frame->code.kind == CODE_ANONYMOUS)
		return LOOP_ROLE_COMPILED;
	return script_loops_role(loops, &frame->code, sample->abi);
}
