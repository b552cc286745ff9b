#include "runtime/beam/scheduler.h"

#include "runtime/beam/layout.h"
#include "runtime/beam/stack.h"
#include "runtime/script/compiled.h"

/* The rest of the scheduler's registers, and what aligning them has left. */
#define MAX_REMAINING_BYTES 1024
/* The function that the C library starts, and the scheduler's own. */
#define OUTER_FRAMES 2
#define MAX_LIBRARY_FRAMES 4
#define MAX_PUSHED_BYTES 64 /* by the JIT, around a call of C */
#define ARM64_X20 20

/* Those that the JIT was entered with, if its return address is in that slot. */
static bool restore_registers(struct runtime_step *step, uint64_t slot, struct registers *out)
{
	const struct architecture *arch = step->walk->arch;
	uint64_t pc, fp;

	/* On x86 the JIT saves no frame pointer, but the function that jumps to it has. */
	if (!stack_memory_read(step->stack, slot, sizeof(pc), &pc) ||
	    !stack_memory_read(step->stack, slot - 8, sizeof(fp), &fp))
		return false;
	out->known = 0;
	registers_set(out, arch->pc, pc & step->walk->code_address_mask);
	registers_set(out, arch->sp, slot + 8);
	registers_set(out, arch->fp, fp);
	return true;
}

/* Stale return addresses lie around it. But only one leads out of BEAM in so many steps. */
static bool is_start_of_thread(struct runtime_step *step, const struct binary *engine,
			       struct registers registers)
{
	struct walk *walk = step->walk;

	for (int depth = 0;; depth++) {
		struct position position =
			walk_locate(walk, registers.values[walk->arch->pc], true);
		const struct code_location *code = &position.frame.code;

		if (code->kind != CODE_BINARY ||
		    (code->binary == engine) != (depth < OUTER_FRAMES) ||
		    !(walk_traits(walk, &position) & SITE_RETURNED_TO))
			return false;
		if (depth == OUTER_FRAMES)
			return true;

		const struct site_rule *rule = rule_cache_rule(&walk->unwinder->rules, walk->arch,
							       position_site(&position));
		if (rule->kind != RULE_COMPACT ||
		    frame_rule_apply_compact(walk->arch, &rule->compact, step->stack, &registers) <
			    0)
			return false;
	}
}

static bool find_caller(struct beam_scheduler *scheduler, struct runtime_step *step, uint64_t base,
			struct registers *caller)
{
	const struct code_map *code = step->walk->code;
	unsigned int pc = step->walk->arch->pc;

	if (scheduler->return_offset &&
	    restore_registers(step, base + scheduler->return_offset, caller) &&
	    caller->values[pc] == scheduler->return_address)
		return true;

	const struct binary *engine = code->locate(code->context, scheduler->engine_address).binary;
	for (uint64_t offset = BEAM_REGISTERS_BYTES + 8;
	     offset < BEAM_REGISTERS_BYTES + MAX_REMAINING_BYTES; offset += 16) {
		if (restore_registers(step, base + offset, caller) &&
		    is_start_of_thread(step, engine, *caller)) {
			scheduler->return_address = caller->values[pc];
			scheduler->return_offset = offset;
			return true;
		}
	}
	return false;
}

enum runtime_outcome beam_scheduler_step(void *state, struct runtime_step *step)
{
	const struct architecture *arch = step->walk->arch;
	const struct script_stack *notes = &step->walk->sample->script;

	if (!step->stack || !notes->frame_count || notes->version != BEAM_SCHEDULER ||
	    !beam_is_note(&notes->frames[0], BEAM_NOTE_REGISTERS))
		return RUNTIME_DECLINED;

	/* Generated code further in is that of a NIF, or of PCRE. */
	uint64_t base = notes->frames[0].code_key, sp = step->registers->values[arch->sp];
	bool is_on_erlang_stack = notes->frames[0].detail && !step->position.is_return;
	if (!is_on_erlang_stack && base - sp > MAX_PUSHED_BYTES)
		return RUNTIME_DECLINED;

	struct registers caller = { 0 };
	uint64_t top = 0;

	registers_get(step->registers, arch->link_register ? ARM64_X20 : arch->fp, &top);
	step->position.frame.detail = beam_stack_top(notes, top);

	bool has_caller = find_caller(state, step, base, &caller);
	step->stack->missed_address = 0;
	/* The Erlang stack is no part of the thread's. */
	registers_set(step->registers, arch->sp, base);

	enum runtime_outcome outcome =
		compiled_code_leave(step, "BEAM", caller.values[arch->sp], caller.values[arch->pc]);
	if (outcome != RUNTIME_STEPPED)
		return outcome;
	*step->registers = caller;
	step->truncation = TRUNCATION_GENERATED_CODE;
	return has_caller ? RUNTIME_STEPPED : RUNTIME_STOPPED;
}

/* A dirty scheduler has a function of C in the JIT's place. */
static bool is_dirty_loop(const struct user_stack_trace *native, size_t index)
{
	const struct user_frame *frames = native->frames;
	size_t outer = index + OUTER_FRAMES + 1;

	if (native->truncation != TRUNCATION_NONE || outer >= native->count ||
	    native->count - outer > MAX_LIBRARY_FRAMES)
		return false;
	for (size_t i = index + 1; i < native->count; i++) {
		if ((frames[i].code.binary == frames[index].code.binary) != (i < outer))
			return false;
	}
	return true;
}

enum loop_role beam_scheduler_role(void *shared, const struct sample *sample,
				   const struct user_stack_trace *native, size_t index)
{
	bool is_loop = sample->script.version == BEAM_DIRTY_SCHEDULER
			       ? is_dirty_loop(native, index)
			       : beam_is_jit_frame(&native->frames[index]);

	return is_loop ? LOOP_ROLE_LOOP : LOOP_ROLE_NONE;
}
