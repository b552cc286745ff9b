#include "runtime/hotspot/frames/caller.h"

#include "base/macros.h"

#define WORD UINT64_C(8)
#define MAX_LOCALS_BYTES (64 * KIB)
#define MAX_STUB_FRAME_BYTES (4 * KIB)
#define MAX_PROLOGUE_BYTES 256
#define OSR_PROLOGUE_BYTES 24
#define EPILOGUE_BYTES 40
#define CALL_BYTES 8
#define MAX_PUSHED_WORDS 8
/* The barrier at a compiled method's entry pushes this between its return address and its fp. */
#define ENTRY_BARRIER_COOKIE UINT64_MAX

/* What a return address must be. Only calls to stubs and the VM may be missing from the tables. */
enum callee {
	CALLEE_JAVA,
	CALLEE_STUB
};

static bool read_word(const struct hotspot_stack *stack, uint64_t address, uint64_t *value)
{
	return stack_memory_read(stack->memory, address, WORD, value);
}

static uint64_t word_at(const struct hotspot_stack *stack, uint64_t address)
{
	uint64_t value = 0;

	read_word(stack, address, &value);
	return value;
}

static uint64_t register_of(const struct hotspot_frame *frame, uint8_t number)
{
	return frame->registers && number != HOTSPOT_NO_REGISTER ? frame->registers[number] : 0;
}

static bool is_above(uint64_t address, uint64_t sp, uint64_t max_bytes)
{
	return address - sp <= max_bytes && address % WORD == 0;
}

/* Empty if it cannot be read. */
static struct cursor read_code(const struct hotspot_stack *stack, const struct hotspot_code *code,
			       uint64_t address, uint8_t *buffer, size_t len)
{
	len = MIN(len, code->end - address);
	return cursor_over(buffer,
			   hotspot_code_read(stack->vm, code, address, buffer, len) ? len : 0);
}

uint64_t hotspot_true_pc(const struct hotspot_stack *stack, const struct hotspot_frame *frame)
{
	const struct hotspot_code *code = frame->code;

	if (frame->pc != code->deopt_handler && frame->pc != code->deopt_mh_handler)
		return frame->pc;
	return word_at(stack, frame->sp + (uint64_t)(int64_t)code->orig_pc_offset) &
	       stack->code_address_mask;
}

static bool is_generated(const struct hotspot_stack *stack, uint64_t pc)
{
	const struct hotspot_facts *facts = hotspot_vm_facts(stack->vm);

	pc &= stack->code_address_mask;
	return pc >= facts->code_low && pc < facts->code_high;
}

/* A word that is out of the copy's reach tells nothing. */
static bool may_hold_return_address(const struct hotspot_stack *stack, uint64_t address)
{
	uint64_t pc;

	return !read_word(stack, address, &pc) || is_generated(stack, pc);
}

static bool is_compiled_caller(const struct hotspot_stack *stack,
			       const struct hotspot_frame *caller, enum callee callee)
{
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	const struct hotspot_code *code = caller->code;
	uint64_t return_at = caller->sp + code->frame_bytes - WORD;

	if (!hotspot_code_scopes(stack->vm, code, hotspot_true_pc(stack, caller), true, scopes)) {
		if (callee == CALLEE_JAVA)
			return false;
		return_at += (uint64_t)hotspot_follow_method(stack, caller).pushed_bytes;
	}
	return may_hold_return_address(stack, return_at);
}

/* Completes a caller whose pc, sp and fp are set, and says whether it can be one. */
static bool check(const struct hotspot_stack *stack, struct hotspot_frame *caller,
		  enum callee callee)
{
	caller->pc &= stack->code_address_mask;
	caller->registers = NULL;
	caller->code = hotspot_code_at(stack->vm, caller->pc);
	if (!caller->code)
		return false;
	switch (caller->code->kind) {
	case HOTSPOT_COMPILED:
		return is_compiled_caller(stack, caller, callee);
	case HOTSPOT_INTERPRETER:
		return caller->fp > caller->sp && caller->fp % WORD == 0;
	case HOTSPOT_VTABLE_STUBS:
		return false;
	default:
		return true;
	}
}

static bool try_return_to(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			  uint64_t pc, uint64_t sp, struct hotspot_frame *caller)
{
	*caller = (struct hotspot_frame){ .pc = pc, .sp = sp, .fp = frame->fp };
	return sp >= frame->sp && check(stack, caller, CALLEE_JAVA);
}

static bool apply(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
		  struct hotspot_shape shape, struct hotspot_frame *caller)
{
	*caller = (struct hotspot_frame){ .sp = frame->sp + (uint64_t)shape.size, .fp = frame->fp };
	if (shape.size < 0 || (shape.size == 0 && !frame->registers))
		return false;
	if (shape.fp_at != HOTSPOT_IN_REGISTER &&
	    !read_word(stack, frame->sp + (uint64_t)shape.fp_at, &caller->fp))
		return false;
	if (shape.return_at != HOTSPOT_IN_REGISTER)
		return read_word(stack, frame->sp + (uint64_t)shape.return_at, &caller->pc);
	caller->pc = register_of(frame, stack->link_register);
	return true;
}

static bool try_shape(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
		      struct hotspot_shape shape, enum callee callee, struct hotspot_frame *caller)
{
	return apply(stack, frame, shape, caller) && check(stack, caller, callee);
}

static struct hotspot_shape whole_frame(uint64_t bytes)
{
	return (struct hotspot_shape){ .size = (int32_t)bytes,
				       .return_at = (int32_t)(bytes - WORD),
				       .fp_at = (int32_t)(bytes - 2 * WORD) };
}

bool hotspot_caller_by_record(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			      struct hotspot_frame *caller)
{
	*caller = (struct hotspot_frame){ .sp = frame->fp + 2 * WORD };
	return frame->fp >= frame->sp && frame->fp % WORD == 0 && caller->sp > frame->sp &&
	       read_word(stack, frame->fp, &caller->fp) &&
	       read_word(stack, frame->fp + WORD, &caller->pc);
}

/* On the way into a method the return address is moved about, while its locals are pushed. */
static bool try_entering(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			 struct hotspot_frame *caller)
{
	uint64_t sp = frame->sender_sp, top = word_at(stack, frame->sp);
	uint64_t held = register_of(frame, stack->machine->entry_return_register);

	if (!is_above(sp, frame->sp, MAX_LOCALS_BYTES))
		return false;
	if (stack->link_register)
		return try_return_to(stack, frame, register_of(frame, stack->link_register), sp,
				     caller);
	if (top == frame->fp)
		top = word_at(stack, frame->sp + WORD);
	return try_return_to(stack, frame, top, sp, caller) ||
	       try_return_to(stack, frame, held, sp, caller);
}

static bool try_leaving(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			struct hotspot_frame *caller)
{
	uint64_t sp = register_of(frame, stack->machine->exit_sp_register);
	uint64_t held = register_of(frame, stack->machine->exit_return_register);

	return is_above(sp, frame->sp, MAX_LOCALS_BYTES) &&
	       ((!stack->link_register &&
		 try_return_to(stack, frame, word_at(stack, frame->sp), sp, caller)) ||
		try_return_to(stack, frame, held, sp, caller));
}

static struct hotspot_scope scope_of_interpreted(const struct hotspot_stack *stack,
						 const struct hotspot_frame *frame,
						 uint64_t bytecode_slot)
{
	uint64_t method_slot = frame->fp - HOTSPOT_METHOD_SLOT * WORD;
	uint64_t address = method_slot >= frame->sp
				   ? word_at(stack, method_slot)
				   : register_of(frame, stack->machine->method_register);
	struct hotspot_scope scope = { hotspot_method_at(stack->vm, address), -1 };

	if (!scope.method || !scope.method->bytecode_count || bytecode_slot < frame->sp)
		return scope;

	/* The slot is written before each call. In between, only the register is up to date. */
	scope.bci = hotspot_method_bci(scope.method,
				       register_of(frame, stack->machine->bytecode_register));
	if (scope.bci < 0)
		scope.bci = hotspot_method_bci(scope.method, word_at(stack, bytecode_slot));
	/* Then it is another method, which has taken the place of an unloaded one. */
	if (scope.bci < 0 && !frame->registers)
		scope.method = NULL;
	return scope;
}

/* A link register outlives its call, so it alone does not show that a method is being entered. */
static bool is_running_in_frame(const struct hotspot_stack *stack,
				const struct hotspot_frame *frame)
{
	uint64_t method = register_of(frame, stack->machine->method_register);

	return stack->link_register && method &&
	       word_at(stack, frame->fp - HOTSPOT_METHOD_SLOT * WORD) == method;
}

bool hotspot_caller_of_interpreted(const struct hotspot_stack *stack,
				   const struct hotspot_frame *frame, struct hotspot_frame *caller,
				   struct hotspot_activation *activation)
{
	int slot = stack->machine->bytecode_slot((unsigned int)hotspot_vm_facts(stack->vm)->major);
	uint64_t bytecode_slot = frame->fp - (uint64_t)-slot * WORD;
	bool is_being_built = frame->fp >= frame->sp && bytecode_slot < frame->sp;

	*activation = (struct hotspot_activation){ .scope.bci = -1 };
	if (frame->registers && !is_being_built && !is_running_in_frame(stack, frame)) {
		if (try_entering(stack, frame, caller)) {
			activation->scope.method = hotspot_method_at(
				stack->vm, register_of(frame, stack->machine->method_register));
			activation->has_left = !activation->scope.method;
			return true;
		}
		activation->has_left = try_leaving(stack, frame, caller);
		if (activation->has_left)
			return true;
	}
	if (!hotspot_caller_by_record(stack, frame, caller))
		return false;
	activation->scope = scope_of_interpreted(stack, frame, bytecode_slot);

	/* The caller's frame was stretched, to hold this one's locals. */
	caller->sp = frame->fp == frame->sp
			     ? frame->sender_sp
			     : word_at(stack, frame->fp - HOTSPOT_SENDER_SP_SLOT * WORD);
	/* On arm64 it shrinks instead, by the part of its operand stack that is not in use. */
	if (stack->link_register && caller->sp <= frame->fp)
		caller->sp = frame->fp + 2 * WORD;
	return caller->sp > frame->fp && check(stack, caller, CALLEE_JAVA);
}

static bool shape_in_prologue(const struct hotspot_stack *stack, const struct hotspot_code *code,
			      uint64_t entry, uint64_t pc, struct hotspot_shape *shape)
{
	uint8_t bytes[MAX_PROLOGUE_BYTES];

	return pc - entry <= sizeof(bytes) &&
	       (pc == entry || hotspot_code_read(stack->vm, code, entry, bytes, pc - entry)) &&
	       stack->machine->shape_after_prologue(cursor_over(bytes, pc - entry), shape);
}

static bool shape_at_edge(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			  struct hotspot_shape *shape)
{
	uint8_t bytes[EPILOGUE_BYTES];

	return stack->machine->shape_before(
		read_code(stack, frame->code, frame->pc, bytes, sizeof(bytes)), shape);
}

/* The start of the prologue that pc lies in, or 0. */
static uint64_t prologue_of(const struct hotspot_code *code, uint64_t pc)
{
	if (code->osr_entry && code->osr_entry != code->verified_entry &&
	    pc - code->osr_entry < OSR_PROLOGUE_BYTES)
		return code->osr_entry;
	/* Nothing is pushed before the verified entry, nor ever by a method handle's intrinsic. */
	if (pc <= code->verified_entry || !code->frame_bytes)
		return pc;
	return pc < code->frame_complete ? code->verified_entry : 0;
}

bool hotspot_keeps_frame_pointer(const struct hotspot_stack *stack, const struct hotspot_code *code)
{
	struct hotspot_shape shape = { 0 };

	return shape_in_prologue(stack, code, code->verified_entry, code->frame_complete, &shape) &&
	       shape.sets_fp;
}

bool hotspot_caller_of_compiled(const struct hotspot_stack *stack,
				const struct hotspot_frame *frame, struct hotspot_frame *caller,
				bool is_at_record, uint64_t *record)
{
	const struct hotspot_code *code = frame->code;
	uint64_t prologue = frame->registers ? prologue_of(code, frame->pc) : 0;
	struct hotspot_shape shape;

	*record = 0;
	if (prologue)
		return shape_in_prologue(stack, code, prologue, frame->pc, &shape) &&
		       try_shape(stack, frame, shape, CALLEE_JAVA, caller);
	if (frame->registers && shape_at_edge(stack, frame, &shape))
		return try_shape(stack, frame, shape, CALLEE_JAVA, caller);

	/* Out here are the jumps to the interpreter, which run between a call and its callee. */
	if (frame->registers && code->stubs && frame->pc >= code->stubs &&
	    try_shape(stack, frame, stack->machine->frameless, CALLEE_JAVA, caller))
		return true;
	if (code->frame_bytes < 2 * WORD)
		return false;

	/* A native method's wrapper has no records, and its frame is nearly always whole. */
	bool is_wrapper = code->kind == HOTSPOT_NATIVE_WRAPPER;
	if ((is_at_record || is_wrapper) &&
	    try_shape(stack, frame, whole_frame(code->frame_bytes), CALLEE_JAVA, caller))
		return true;
	if (is_at_record && !is_wrapper)
		return false;

	struct hotspot_outlook outlook = hotspot_follow_method(stack, frame);
	int64_t bytes = code->frame_bytes + outlook.pushed_bytes;

	*record = outlook.record;
	return try_shape(stack, frame,
			 bytes == stack->machine->frameless.size ? stack->machine->frameless
								 : whole_frame((uint64_t)bytes),
			 CALLEE_JAVA, caller);
}

static bool calls_into(const struct hotspot_stack *stack, const struct hotspot_frame *caller,
		       const struct hotspot_frame *frame)
{
	uint8_t bytes[CALL_BYTES];
	struct cursor call =
		read_code(stack, caller->code, caller->pc - CALL_BYTES, bytes, sizeof(bytes));
	uint64_t target = stack->machine->call_target(call, caller->pc);

	return target >= frame->code->start && target <= frame->pc &&
	       frame->pc - target < MAX_STUB_FRAME_BYTES;
}

/* A stub that only pushes a few registers leaves fp to a frame further out. */
static bool try_direct_call(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			    struct hotspot_frame *caller)
{
	struct hotspot_shape shape = stack->machine->frameless;

	if (stack->link_register)
		return frame->fp != frame->sp &&
		       try_shape(stack, frame, shape, CALLEE_STUB, caller) &&
		       calls_into(stack, caller, frame) &&
		       (word_at(stack, frame->fp + WORD) & stack->code_address_mask) != caller->pc;
	for (int i = 0; i < MAX_PUSHED_WORDS; i++) {
		if (frame->sp + (uint64_t)shape.return_at == frame->fp)
			return false;
		if (try_shape(stack, frame, shape, CALLEE_STUB, caller) &&
		    calls_into(stack, caller, frame))
			return true;
		shape.size += WORD;
		shape.return_at += WORD;
	}
	return false;
}

/* The VM calls some stubs itself, such as those that copy arrays. */
static bool check_unless_native(const struct hotspot_stack *stack, struct hotspot_frame *caller)
{
	return !is_generated(stack, caller->pc) || check(stack, caller, CALLEE_STUB);
}

static bool try_record(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
		       struct hotspot_frame *caller)
{
	if (!is_above(frame->fp, frame->sp, MAX_STUB_FRAME_BYTES) ||
	    !hotspot_caller_by_record(stack, frame, caller))
		return false;
	if (caller->pc == ENTRY_BARRIER_COOKIE) {
		caller->pc = word_at(stack, caller->sp);
		caller->sp += WORD;
	}
	return check_unless_native(stack, caller);
}

/* An adapter calls the VM only to have its caller patched. On x86 it makes no record for that. */
static bool caller_of_patching_adapter(const struct hotspot_stack *stack,
				       const struct hotspot_frame *frame,
				       struct hotspot_frame *caller)
{
	if (stack->link_register)
		return try_record(stack, frame, caller);
	return is_above(frame->sender_sp, frame->sp, MAX_STUB_FRAME_BYTES) &&
	       try_return_to(stack, frame, word_at(stack, frame->sender_sp),
			     frame->sender_sp + WORD, caller);
}

static bool caller_of_adapter(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			      struct hotspot_frame *caller)
{
	uint64_t held = register_of(frame, stack->machine->entry_return_register);

	if (!frame->registers)
		return caller_of_patching_adapter(stack, frame, caller);
	return try_shape(stack, frame, stack->machine->frameless, CALLEE_JAVA, caller) ||
	       try_entering(stack, frame, caller) ||
	       try_return_to(stack, frame, held, frame->sp, caller);
}

bool hotspot_caller_of_stub(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			    struct hotspot_frame *caller)
{
	const struct hotspot_code *code = frame->code;
	struct hotspot_shape shape;

	if (code->kind != HOTSPOT_STUB)
		return caller_of_adapter(stack, frame, caller);
	/* The size in the tables is for where a stub calls the VM, which may change its way back.
	 */
	if ((frame->registers || code->frame_bytes < 2 * WORD) &&
	    hotspot_follow_stub(stack, frame, caller) && check_unless_native(stack, caller))
		return true;

	/* What is left are the stubs that end in a jump to a computed place. */
	if (frame->registers && shape_at_edge(stack, frame, &shape))
		return apply(stack, frame, shape, caller) && check_unless_native(stack, caller);
	if (frame->registers && try_direct_call(stack, frame, caller))
		return true;
	if (code->frame_bytes >= 2 * WORD &&
	    try_shape(stack, frame, whole_frame(code->frame_bytes), CALLEE_STUB, caller))
		return true;
	return try_record(stack, frame, caller) ||
	       (frame->registers &&
		try_shape(stack, frame, stack->machine->frameless, CALLEE_JAVA, caller));
}
