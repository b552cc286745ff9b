#include "runtime/hotspot/frames/walk.h"

#include "runtime/hotspot/frames/caller.h"
#include "runtime/hotspot/frames/frozen.h"

struct java_step {
	struct runtime_step *step;
	struct hotspot_stack stack;
	struct hotspot_frame frame, caller;
	bool wants_lines, is_full;
};

static const struct hotspot_machine *machine_of(enum abi abi)
{
	if (abi == ABI_ARM64)
		return &hotspot_arm64;
	return abi == ABI_X86_64 ? &hotspot_x86_64 : NULL;
}

static enum runtime_outcome stop(struct java_step *java, enum truncation truncation)
{
	java->step->truncation = java->is_full ? TRUNCATION_DEPTH_LIMIT : truncation;
	return RUNTIME_STOPPED;
}

/* Without a name it is [unknown]. */
static void add_frame(struct java_step *java, enum frame_kind kind, const char *name,
		      const char *file, uint32_t line)
{
	struct position position = java->step->position;

	position.frame.kind = kind;
	position.frame.name = name;
	position.frame.file = file;
	position.frame.line = line;
	java->is_full |= !walk_add_frame(java->step->walk, &position);
}

static void add_stub(struct java_step *java, const char *name)
{
	add_frame(java, FRAME_JIT, name, NULL, 0);
}

static void add_method(struct java_step *java, enum frame_kind kind, struct hotspot_scope scope)
{
	if (!scope.method)
		add_stub(java, NULL);
	else if (java->wants_lines)
		add_frame(java, kind, scope.method->name, scope.method->file,
			  hotspot_method_line(scope.method, scope.bci));
	else
		add_frame(java, kind, scope.method->name, NULL, 0);
}

static void add_scopes(struct java_step *java, const struct hotspot_scope *scopes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_method(java, i + 1 < count ? FRAME_INLINED : FRAME_JIT, scopes[i]);
}

/* For a frame that is at no record. `record` is the one that control comes to next, or 0. */
static void add_nearest_scopes(struct java_step *java, uint64_t record, bool is_return)
{
	const struct hotspot_code *code = java->frame.code;
	struct hotspot_vm *vm = java->stack.vm;
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	uint64_t pc = record ? record - 1 : java->frame.pc;
	/* Without a stack nothing is followed, and the next record by address has to do. */
	bool is_next = !is_return && (record || !java->stack.memory);
	size_t count = 0;

	/* A prologue is no part of what was inlined. */
	if (java->frame.pc >= code->frame_complete)
		count = is_next ? hotspot_code_scopes(vm, code, pc, false, scopes)
				: hotspot_code_scopes_around(vm, code, pc, is_return, scopes);
	if (!count)
		scopes[count++] = (struct hotspot_scope){ code->method, -1 };
	add_scopes(java, scopes, count);
}

static bool is_returned_to(const struct java_step *java, uint64_t pc)
{
	struct position position = walk_locate(java->step->walk, pc, true);

	return walk_traits(java->step->walk, &position) & (SITE_RETURNED_TO | SITE_UNREADABLE);
}

/* Generated code preserves no other register for its caller. */
static enum runtime_outcome go_to_caller(struct java_step *java)
{
	const struct architecture *arch = java->step->walk->arch;
	struct registers *registers = java->step->registers;

	if (java->is_full)
		return stop(java, TRUNCATION_DEPTH_LIMIT);
	if (!java->caller.code && !is_returned_to(java, java->caller.pc))
		return stop(java, TRUNCATION_RUNTIME);
	java->step->caller_is_generated = java->caller.code;
	registers->known = 0;
	registers_set(registers, arch->pc, java->caller.pc);
	registers_set(registers, arch->sp, java->caller.sp);
	registers_set(registers, arch->fp, java->caller.fp);
	return RUNTIME_STEPPED;
}

static bool ran_past_cap(const struct java_step *java)
{
	const struct stack_memory *memory = java->stack.memory;

	return memory->missed_address && stack_memory_miss_reason(memory) == TRUNCATION_STACK_CAP;
}

static enum runtime_outcome give_up(struct java_step *java)
{
	return stop(java, ran_past_cap(java) ? TRUNCATION_STACK_CAP : TRUNCATION_RUNTIME);
}

/* Any other stub that Java returns to is a barrier: a virtual thread's callers are on the heap. */
static bool returns_to_barrier(const struct java_step *java)
{
	const struct hotspot_frame *caller = &java->caller;

	return caller->code && caller->code->kind == HOTSPOT_STUB &&
	       !strcasestr(caller->code->name, "upcall") &&
	       caller->pc != hotspot_vm_facts(java->stack.vm)->call_stub_return;
}

static enum runtime_outcome go_to_entry(struct java_step *java,
					const struct hotspot_continuation *continuation)
{
	java->caller = (struct hotspot_frame){ continuation->entry_pc, continuation->entry_sp,
					       .code = hotspot_code_at(java->stack.vm,
								       continuation->entry_pc) };
	return java->caller.code && java->caller.sp >= java->frame.sp ? go_to_caller(java)
								      : give_up(java);
}

static enum runtime_outcome cross_barrier(struct java_step *java)
{
	struct hotspot_continuation continuation;
	struct hotspot_frozen frozen = { 0 };
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	size_t count;

	/* Continuations can be nested, and only the innermost has been copied. */
	if (!hotspot_continuation_of(java->stack.memory->sample, &continuation) ||
	    java->caller.pc != continuation.barrier || java->caller.sp > continuation.entry_sp)
		return give_up(java);
	while (!java->is_full && (count = hotspot_frozen_next(&java->stack, &frozen, scopes)))
		add_scopes(java, scopes, count);
	if (frozen.truncation != TRUNCATION_NONE)
		return stop(java, frozen.truncation);
	return go_to_entry(java, &continuation);
}

static enum runtime_outcome leave_method(struct java_step *java, bool found_caller)
{
	if (!found_caller)
		return give_up(java);
	return returns_to_barrier(java) ? cross_barrier(java) : go_to_caller(java);
}

static enum runtime_outcome step_interpreted(struct java_step *java)
{
	struct hotspot_activation activation;
	bool found = hotspot_caller_of_interpreted(&java->stack, &java->frame, &java->caller,
						   &activation);

	/* Past the end of the copy are frame records alone, which name no method. */
	if (!activation.scope.method && ran_past_cap(java))
		return give_up(java);
	if (!activation.has_left)
		add_method(java, FRAME_JIT, activation.scope);
	return leave_method(java, found);
}

static enum runtime_outcome step_compiled(struct java_step *java)
{
	const struct hotspot_frame *frame = &java->frame;
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	bool is_return = !frame->registers;
	size_t count =
		is_return ? hotspot_code_scopes(java->stack.vm, frame->code,
						hotspot_true_pc(&java->stack, frame), true, scopes)
			  : 0;
	uint64_t record;
	bool found = hotspot_caller_of_compiled(&java->stack, frame, &java->caller, count, &record);

	/* The method's own jump to an interpreted callee is no second call of the method. */
	if (found && java->caller.code == frame->code && frame->code->stubs && !is_return &&
	    frame->pc >= frame->code->stubs)
		return go_to_caller(java);

	/* If the frame does not fit the code, then that may have been replaced since the sample. */
	if (!found && !is_return && !ran_past_cap(java))
		add_stub(java, NULL);
	else if (count)
		add_scopes(java, scopes, count);
	else
		add_nearest_scopes(java, record, is_return);
	return leave_method(java, found);
}

/* While the frames that replace a deoptimized one are filled in, they hold what was there. */
static bool is_unpacking(const struct java_step *java)
{
	const char *name = java->frame.code->name;

	return java->caller.code && java->caller.code->kind == HOTSPOT_INTERPRETER &&
	       (strstr(name, "Deoptimization") || strstr(name, "UncommonTrap"));
}

static enum runtime_outcome step_stub(struct java_step *java)
{
	const struct hotspot_frame *frame = &java->frame;
	struct hotspot_continuation continuation;
	bool is_entry = frame->pc == hotspot_vm_facts(java->stack.vm)->call_stub_return;

	add_stub(java, is_entry ? "call_stub"
				: hotspot_code_name_at(java->stack.vm, frame->code, frame->pc));

	/* The stubs that thaw frames share the barrier's blob, and work on top of the entry frame.
	 */
	bool is_virtual = hotspot_continuation_of(java->stack.memory->sample, &continuation);
	if (is_virtual && continuation.barrier >= frame->code->start &&
	    continuation.barrier < frame->code->end)
		return go_to_entry(java, &continuation);

	bool found = is_entry ? hotspot_caller_by_record(&java->stack, frame, &java->caller)
			      : hotspot_caller_of_stub(&java->stack, frame, &java->caller);
	if (!found || is_unpacking(java))
		return give_up(java);
	/* A stub may stand in for a method, as while that is deoptimized. */
	return is_virtual && java->caller.pc == continuation.barrier ? cross_barrier(java)
								     : go_to_caller(java);
}

/* A chain of addresses has no interpreted frame's method, and skips what keeps no record. */
static enum runtime_outcome name_in_chain(struct java_step *java)
{
	const struct hotspot_frame *frame = &java->frame;

	if (frame->code->kind == HOTSPOT_INTERPRETER) {
		add_stub(java, "Interpreter");
	} else if (frame->code->kind == HOTSPOT_COMPILED ||
		   frame->code->kind == HOTSPOT_NATIVE_WRAPPER) {
		struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
		bool is_return = java->step->position.is_return;
		size_t count = is_return ? hotspot_code_scopes(java->stack.vm, frame->code,
							       frame->pc, true, scopes)
					 : 0;

		if (count)
			add_scopes(java, scopes, count);
		else
			add_nearest_scopes(java, 0, is_return);
		if (!hotspot_keeps_frame_pointer(&java->stack, frame->code))
			return stop(java, TRUNCATION_FRAME_POINTERS);
	} else {
		add_stub(java, hotspot_code_name_at(java->stack.vm, frame->code, frame->pc));
	}
	return java->is_full ? stop(java, TRUNCATION_DEPTH_LIMIT) : RUNTIME_STEPPED;
}

enum runtime_outcome hotspot_walk_step(void *walker, struct runtime_step *step)
{
	struct hotspot_walker *own = walker;
	struct hotspot_vm *vm = own->vm;
	const struct hotspot_facts *facts = hotspot_vm_facts(vm);
	const struct architecture *arch = step->walk->arch;
	uint64_t pc = step->position.frame.address + step->position.is_return;
	struct java_step java = {
		.step = step,
		.stack = { vm, machine_of(arch->abi), step->stack, &own->stretches,
			   step->walk->code_address_mask, arch->link_register },
		.frame.pc = pc,
		.wants_lines = own->wants_lines,
	};

	if (pc < facts->code_low || pc >= facts->code_high || !java.stack.machine)
		return RUNTIME_DECLINED;
	java.frame.code = hotspot_code_at(vm, pc);
	if (!java.frame.code) {
		add_stub(&java, NULL);
		return stop(&java, TRUNCATION_RUNTIME);
	}
	if (!step->stack)
		return name_in_chain(&java);

	java.frame.sp = step->registers->values[arch->sp];
	registers_get(step->registers, arch->fp, &java.frame.fp);
	registers_get(step->registers,
		      java.stack.machine->sender_sp_register((unsigned int)facts->major),
		      &java.frame.sender_sp);
	java.frame.registers = step->position.is_return ? NULL : step->registers->values;
	step->stack->missed_address = 0;
	switch (java.frame.code->kind) {
	case HOTSPOT_INTERPRETER:
		return step_interpreted(&java);
	case HOTSPOT_COMPILED:
	case HOTSPOT_NATIVE_WRAPPER:
		return step_compiled(&java);
	default:
		return step_stub(&java);
	}
}
