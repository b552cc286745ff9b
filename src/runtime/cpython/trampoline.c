#include "runtime/cpython/trampoline.h"

#include "runtime/script/loops.h"

/* Either kind of trampoline has one word below its return address: padding, or the saved fp. */
#define FRAME_BYTES 16

static bool has_called_loop(struct script_loops *loops, const struct walk *walk)
{
	size_t count = walk->unwinder->frames.count;

	return count && script_loops_role(loops, &walk->unwinder->frames.items[count - 1].code,
					  walk->arch->abi) == LOOP_ROLE_LOOP;
}

enum runtime_outcome python_trampoline_step(void *loops, struct runtime_step *step)
{
	struct walk *walk = step->walk;
	const struct architecture *arch = walk->arch;

	if (arch->abi != ABI_X86_64 || !step->stack || !has_called_loop(loops, walk))
		return RUNTIME_DECLINED;

	uint64_t sp = step->registers->values[arch->sp], fp, pc;
	if ((registers_get(step->registers, arch->fp, &fp) && fp == sp) ||
	    !stack_memory_read(step->stack, sp + 8, 8, &pc))
		return RUNTIME_DECLINED;

	struct position caller = walk_locate(walk, pc, true);
	step->position.frame.sp = sp;
	if (script_loops_role(loops, &caller.frame.code, arch->abi) == LOOP_ROLE_NONE ||
	    !(walk_traits(walk, &caller) & SITE_RETURNED_TO) ||
	    !walk_add_frame(walk, &step->position))
		return RUNTIME_DECLINED;
	registers_set(step->registers, arch->sp, sp + FRAME_BYTES);
	registers_set(step->registers, arch->pc, pc);
	walk->guessed = true;
	return RUNTIME_STEPPED;
}
