#include "unwind/x86/trace.h"

#include "unwind/x86/frame.h"

#define INSTRUCTION_BUDGET 4096
#define MAX_PENDING_PATHS 64
#define MAX_JUMP_TARGETS 512
#define MAX_FRAME_BYTES (16 * (int64_t)MIB)
#define PLT_PUSH_BYTES 6

struct path {
	uint64_t elf_vaddr;
	struct x86_frame frame;
	unsigned int call_count;
	struct x86_place sp_at_call; /* the last one */
	bool left_function; /* by the look of what followed that call */
	bool after_add;
	uint8_t first_pushed; /* the register last pushed just below the first sp */
};

enum confidence {
	CONFIDENCE_NONE,
	CONFIDENCE_LOW,
	CONFIDENCE_HIGH,
};

struct trace {
	const struct architecture *arch;
	struct binary *binary;
	uint64_t goal_vaddr; /* 0 when any return will do */
	int budget;

	struct path pending[MAX_PENDING_PATHS];
	size_t pending_count;
	uint64_t jump_targets[MAX_JUMP_TARGETS];
	size_t jump_target_count;

	enum confidence confidence;
	struct path found;
};

bool x86_decode_at(const struct architecture *arch, struct binary *binary, uint64_t elf_vaddr,
		   struct x86_instruction *instruction)
{
	return x86_decode(binary_code_from(binary, elf_vaddr, X86_MAX_INSTRUCTION_BYTES),
			  arch->word_size == 8, instruction);
}

static void postpone(struct trace *trace, const struct path *path)
{
	if (trace->pending_count < MAX_PENDING_PATHS)
		trace->pending[trace->pending_count++] = *path;
}

/* Any call may be one that never returns, so the path with the fewest is the best. */
static struct path take_best_path(struct trace *trace)
{
	size_t best = 0;

	for (size_t i = 1; i < trace->pending_count; i++)
		if (trace->pending[i].call_count <= trace->pending[best].call_count)
			best = i;

	struct path path = trace->pending[best];
	trace->pending[best] = trace->pending[--trace->pending_count];
	return path;
}

static void postpone_jump(struct trace *trace, struct path path, int64_t distance)
{
	path.elf_vaddr += (uint64_t)distance;
	for (size_t i = 0; i < trace->jump_target_count; i++)
		if (trace->jump_targets[i] == path.elf_vaddr)
			return;
	if (trace->jump_target_count == MAX_JUMP_TARGETS)
		return;
	trace->jump_targets[trace->jump_target_count++] = path.elf_vaddr;
	postpone(trace, &path);
}

static void note_call(struct path *path)
{
	path->call_count++;
	if (!path->left_function)
		path->sp_at_call = path->frame.sp;
}

/* vfork() keeps its return address in a register, and pushes it back just to return. */
static bool returns_by_register(const struct architecture *arch, const struct path *path)
{
	return path->frame.sp.base == X86_PLACE_FIRST_SP &&
	       path->frame.sp.offset == -arch->word_size && path->first_pushed != X86_NO_REGISTER;
}

/*
 * Past a call that never returns, a path runs on into the next function, and then seems to
 * return with the stack as it was at the call. Real calls are seldom made without a frame.
 */
static void note_return(struct trace *trace, const struct path *path, enum confidence confidence)
{
	struct x86_place sp = path->frame.sp;

	if (trace->goal_vaddr || sp.base == X86_PLACE_UNKNOWN ||
	    (sp.offset < 0 && !returns_by_register(trace->arch, path)))
		return;
	if (path->sp_at_call.base == sp.base && path->sp_at_call.offset >= sp.offset)
		confidence = path->left_function ? CONFIDENCE_NONE : CONFIDENCE_LOW;
	if (confidence > trace->confidence) {
		trace->confidence = confidence;
		trace->found = *path;
	}
}

/* The head of a PLT pushes a slot of the GOT, and jumps through the next. */
static bool ends_plt_head(const struct trace *trace, uint64_t elf_vaddr,
			  const struct x86_instruction *jump)
{
	struct x86_instruction push;
	/* In 64-bit code, each displacement counts from the end of its own instruction. */
	int64_t distance = trace->arch->word_size == 8 ? 8 - jump->length : 4;

	return x86_decode_at(trace->arch, trace->binary, elf_vaddr - PLT_PUSH_BYTES, &push) &&
	       push.length == PLT_PUSH_BYTES && push.opcode == 0xff && push.extension == 6 &&
	       push.displacement + distance == jump->displacement;
}

/* It is a tail call, unless its target is an entry of a table, or a sum: then it is a switch. */
static void note_indirect_jump(struct trace *trace, struct path *path,
			       const struct x86_instruction *jump)
{
	if (jump->has_index || (path->after_add && jump->rm != X86_NO_REGISTER))
		return;
	if (ends_plt_head(trace, path->elf_vaddr - jump->length, jump))
		path->frame.sp.offset += 2 * (int64_t)trace->arch->word_size;
	note_return(trace, path, jump->rm == X86_NO_REGISTER ? CONFIDENCE_HIGH : CONFIDENCE_LOW);
}

static void follow_plain(struct path *path, const struct x86_instruction *instruction,
			 int word_size)
{
	const struct x86_place *sp = &path->frame.sp;
	int opcode = instruction->map << 8 | instruction->opcode;
	bool is_padding = opcode == 0x90 || opcode == 0x11f || opcode == 0x11e; /* or endbr */

	x86_frame_apply(&path->frame, instruction, word_size);
	path->after_add = opcode == 0x01 || opcode == 0x03;
	if (path->call_count)
		path->left_function |= is_padding || (sp->base == path->sp_at_call.base &&
						      sp->offset < path->sp_at_call.offset);
	else if ((opcode & ~7) == 0x50 && sp->offset == -word_size)
		path->first_pushed = instruction->reg;
}

/* Returns whether the path goes on at the next instruction. */
static bool follow_instruction(struct trace *trace, struct path *path,
			       const struct x86_instruction *instruction)
{
	switch (instruction->flow) {
	case X86_FLOW_NEXT:
		follow_plain(path, instruction, trace->arch->word_size);
		return true;
	case X86_FLOW_CALL:
	case X86_FLOW_CALL_INDIRECT:
		/* 32-bit code calls its next instruction to learn its own address. */
		if (instruction->flow == X86_FLOW_CALL && instruction->immediate == 0 &&
		    trace->arch->word_size == 4) {
			path->frame.sp.offset -= 4;
			return true;
		}
		note_call(path);
		postpone(trace, path);
		return false;
	case X86_FLOW_BRANCH:
	case X86_FLOW_JUMP:
		postpone_jump(trace, *path, instruction->immediate);
		return instruction->flow == X86_FLOW_BRANCH;
	case X86_FLOW_JUMP_INDIRECT:
		note_indirect_jump(trace, path, instruction);
		return false;
	case X86_FLOW_RETURN:
		note_return(trace, path, CONFIDENCE_HIGH);
		return false;
	default:
		return false;
	}
}

static void follow_path(struct trace *trace, struct path path)
{
	struct x86_instruction instruction;

	do {
		if (trace->goal_vaddr && path.elf_vaddr == trace->goal_vaddr) {
			trace->confidence = CONFIDENCE_HIGH;
			trace->found = path;
			return;
		}
		if (--trace->budget < 0 ||
		    !x86_decode_at(trace->arch, trace->binary, path.elf_vaddr, &instruction))
			return;
		path.elf_vaddr += instruction.length;
	} while (follow_instruction(trace, &path, &instruction));
}

static enum confidence run_trace(const struct architecture *arch, struct code_site from,
				 uint64_t goal_vaddr, struct path *found)
{
	struct trace trace = { .arch = arch,
			       .binary = from.binary,
			       .goal_vaddr = goal_vaddr,
			       .budget = INSTRUCTION_BUDGET };
	struct path first = { .elf_vaddr = from.elf_vaddr,
			      .frame = X86_FRAME_INIT,
			      .first_pushed = X86_NO_REGISTER };
	READ_SCOPE(reads);

	if (from.is_return)
		note_call(&first);
	postpone(&trace, &first);
	while (trace.pending_count && trace.confidence != CONFIDENCE_HIGH && !reads.rc)
		follow_path(&trace, take_best_path(&trace));
	*found = trace.found;
	return trace.confidence;
}

/* The return address lies at return_offset from the register; a saved bp at bp_offset from it. */
static bool make_rules(const struct architecture *arch, uint8_t base_register,
		       int64_t return_offset, const int64_t *bp_offset, struct cfi_row *row)
{
	int64_t cfa_offset = return_offset + arch->word_size;

	if (return_offset < 0 || return_offset > MAX_FRAME_BYTES ||
	    (bp_offset && llabs(*bp_offset) > MAX_FRAME_BYTES))
		return false;

	*row = (struct cfi_row){ .cfa = { .kind = CFI_IS_REGISTER,
					  .base_register = base_register,
					  .offset = (int32_t)cfa_offset },
				 .return_register = arch->pc };
	row->registers[arch->pc] =
		(struct cfi_rule){ .kind = CFI_AT_OFFSET, .offset = -arch->word_size };
	if (bp_offset)
		row->registers[arch->fp] =
			(struct cfi_rule){ .kind = CFI_AT_OFFSET,
					   .offset = (int32_t)(*bp_offset - cfa_offset) };
	return true;
}

static uint8_t dwarf_number(const struct architecture *arch, uint8_t reg)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return arch->word_size == 8 && reg < 8 ? first_eight[reg] : reg;
}

/* The path's frame is that at a return, in terms of the registers at the site. */
static bool rules_from_return(const struct architecture *arch, const struct path *path,
			      struct cfi_row *row)
{
	const struct x86_frame *frame = &path->frame;
	const struct x86_place *bp_slot = &frame->bp_loaded_from;

	if (returns_by_register(arch, path)) {
		*row = (struct cfi_row){
			.cfa = { .kind = CFI_IS_REGISTER, .base_register = arch->sp },
			.return_register = dwarf_number(arch, path->first_pushed)
		};
		return true;
	}
	return make_rules(arch, frame->sp.base == X86_PLACE_FIRST_SP ? arch->sp : arch->fp,
			  frame->sp.offset,
			  bp_slot->base == frame->sp.base ? &bp_slot->offset : NULL, row);
}

/* frame is that at the site, in terms of the first sp, which pointed at the return address. */
static bool rules_from_start(const struct architecture *arch, const struct x86_frame *frame,
			     struct cfi_row *row)
{
	bool by_sp = frame->sp.base == X86_PLACE_FIRST_SP;
	struct x86_place base = by_sp ? frame->sp : frame->bp;
	int64_t bp_offset = frame->saved_bp.slot.offset - base.offset;

	return base.base == X86_PLACE_FIRST_SP &&
	       make_rules(arch, by_sp ? arch->sp : arch->fp, -base.offset,
			  frame->saved_bp.slot.base == X86_PLACE_FIRST_SP ? &bp_offset : NULL, row);
}

bool x86_infer_rules(const struct architecture *arch, uint64_t start_vaddr, struct code_site site,
		     struct cfi_row *row)
{
	struct path at_return, at_site;
	enum confidence confidence = run_trace(arch, site, 0, &at_return);

	/* Second best, since a symbol may mark a part of a function that has a frame already. */
	if (confidence != CONFIDENCE_HIGH && start_vaddr) {
		struct code_site start = { .binary = site.binary, .elf_vaddr = start_vaddr };

		if (run_trace(arch, start, site.elf_vaddr, &at_site) != CONFIDENCE_NONE &&
		    rules_from_start(arch, &at_site.frame, row))
			return true;
	}
	return confidence != CONFIDENCE_NONE && rules_from_return(arch, &at_return, row);
}
