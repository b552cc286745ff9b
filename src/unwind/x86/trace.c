#include "unwind/x86/trace.h"

#include "unwind/x86/effects.h"

#define PLT_PUSH_BYTES 6

static bool decode(const struct architecture *arch, const struct code_reader *code,
		   uint64_t address, struct x86_instruction *instruction)
{
	return x86_decode(code_reader_read(code, address, X86_MAX_INSTRUCTION_BYTES),
			  arch->word_size == 8, instruction);
}

bool x86_decode_at(const struct architecture *arch, struct binary *binary, uint64_t elf_vaddr,
		   struct x86_instruction *instruction)
{
	const struct code_reader code = code_reader_of(binary);

	return decode(arch, &code, elf_vaddr, instruction);
}

/*
 * Past a call that never returns, a path runs on into the next function, and then seems to
 * return with the stack as it was at the call. Real calls are seldom made without a frame.
 */
static struct trace_move leave(const struct architecture *arch, struct trace_path *path,
			       enum confidence confidence)
{
	struct value sp = path->values.registers[arch->sp];

	if (value_is_akin(path->sp_at_call, sp) && path->sp_at_call.offset >= sp.offset)
		confidence =
			path->left_function ? CONFIDENCE_NONE : MIN(confidence, CONFIDENCE_LOW);

	struct value target = x86_pop(&path->values, arch->word_size);
	/*
	 * It drops its arguments, as many as it was given. The caller's sp was just above the slot.
	 */
	if (sp.kind == VALUE_MOVED && target.kind == VALUE_LOADED)
		path->values.registers[arch->sp] = value_plus(
			value_first(target.base), (int64_t)target.slot + arch->word_size);
	return (struct trace_move){ MOVE_EXIT, .target = target, .confidence = confidence };
}

/* The head of a PLT pushes a slot of the GOT, and jumps through the next. */
static bool ends_plt_head(const struct architecture *arch, const struct code_reader *code,
			  uint64_t address, const struct x86_instruction *jump)
{
	struct x86_instruction push;
	/* In 64-bit code, each displacement counts from the end of its own instruction. */
	int64_t distance = arch->word_size == 8 ? 8 - jump->length : 4;

	return decode(arch, code, address - PLT_PUSH_BYTES, &push) &&
	       push.length == PLT_PUSH_BYTES && push.opcode == 0xff && push.extension == 6 &&
	       push.displacement + distance == jump->displacement;
}

/* It is a tail call, unless its target is an entry of a table, or a sum: then it is a switch. */
static struct trace_move jump_indirectly(const struct architecture *arch,
					 const struct code_reader *code, struct trace_path *path,
					 const struct x86_instruction *jump)
{
	struct value target = x86_operand(&path->values, jump, arch->word_size);
	struct value *sp = &path->values.registers[arch->sp];
	bool is_through_memory = jump->rm == X86_NO_REGISTER;

	if (!path->left_function && trace_can_follow_jump(arch, path, target))
		return (struct trace_move){ MOVE_EXIT, .target = target,
					    .confidence = CONFIDENCE_LOW, .may_jump = true };
	if (jump->has_index || (path->after_add && !is_through_memory))
		return (struct trace_move){ .kind = MOVE_NOWHERE };
	if (code->is_generated)
		return leave(arch, path, CONFIDENCE_GUESS);
	if (ends_plt_head(arch, code, path->address - jump->length, jump))
		*sp = value_plus(*sp, 2 * (int64_t)arch->word_size);
	return leave(arch, path, is_through_memory ? CONFIDENCE_HIGH : CONFIDENCE_GUESS);
}

static void follow_plain(const struct architecture *arch, struct trace_path *path,
			 const struct x86_instruction *instruction)
{
	const struct value *sp = &path->values.registers[arch->sp];
	int opcode = instruction->map << 8 | instruction->opcode;
	bool is_padding = opcode == 0x90 || opcode == 0x11f || opcode == 0x11e; /* or endbr */

	x86_apply(&path->values, instruction, arch->word_size);
	path->after_add = opcode == 0x01 || opcode == 0x03;
	if (path->call_count)
		path->left_function |= is_padding || (value_is_akin(*sp, path->sp_at_call) &&
						      sp->offset < path->sp_at_call.offset);
}

struct trace_move x86_advance(const struct architecture *arch, const struct code_reader *code,
			      struct trace_path *path)
{
	struct value *sp = &path->values.registers[arch->sp];
	struct x86_instruction instruction;

	if (!decode(arch, code, path->address, &instruction))
		return (struct trace_move){ .kind = MOVE_NOWHERE };
	path->address += instruction.length;

	uint64_t target_address = path->address + (uint64_t)instruction.immediate;
	switch (instruction.flow) {
	case X86_FLOW_NEXT:
		follow_plain(arch, path, &instruction);
		return (struct trace_move){ .kind = MOVE_ON };
	case X86_FLOW_CALL:
		/* 32-bit code calls its next instruction to learn its own address. */
		if (instruction.immediate || arch->word_size != 4)
			return (struct trace_move){ .kind = MOVE_CALL };
		*sp = value_plus(*sp, -4);
		trace_values_store(&path->values, *sp, (struct value){ 0 });
		return (struct trace_move){ .kind = MOVE_ON };
	case X86_FLOW_CALL_INDIRECT:
		return (struct trace_move){ .kind = MOVE_CALL };
	case X86_FLOW_BRANCH:
		return (struct trace_move){ MOVE_BRANCH, .target_address = target_address };
	case X86_FLOW_JUMP:
		return (struct trace_move){ MOVE_JUMP, .target_address = target_address };
	case X86_FLOW_JUMP_INDIRECT:
		return jump_indirectly(arch, code, path, &instruction);
	case X86_FLOW_RETURN:
		return leave(arch, path, CONFIDENCE_HIGH);
	default:
		return (struct trace_move){ .kind = MOVE_NOWHERE };
	}
}

bool x86_infer_rule(const struct architecture *arch, struct code_reader *code, uint64_t start_vaddr,
		    struct code_site site, struct traced_rule *rule)
{
	enum confidence confidence =
		trace_to_exit(arch, code, site.elf_vaddr, site.is_return, rule);

	/* Second best, since a symbol may mark a part of a function that has a frame already. */
	return (confidence != CONFIDENCE_HIGH && start_vaddr &&
		trace_from_start(arch, code, start_vaddr, site.elf_vaddr, rule)) ||
	       confidence != CONFIDENCE_NONE;
}
