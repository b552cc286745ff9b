#include "unwind/arm64/trace.h"

#include "unwind/arm64/frame.h"

#define INSTRUCTION_BUDGET 4096
#define MAX_PENDING_PATHS 64
#define MAX_JUMP_TARGETS 512
#define MAX_PROLOGUE_DISTANCE (2 * KIB)
#define MAX_SAVE_DISTANCE 64
/* A PLT's first entry pushes x16 and x30, this far before it jumps to the loader. */
#define PLT_PUSH 0xa9bf7bf0
#define PLT_PUSH_DISTANCE 16

struct path {
	uint64_t elf_vaddr;
	unsigned int call_count;
	struct arm64_frame frame;
};

struct trace {
	struct binary *binary;
	uint64_t goal_vaddr; /* 0 when any return will do */
	struct cfi_row *row;
	int budget;

	struct path pending[MAX_PENDING_PATHS];
	size_t pending_count;
	uint64_t jump_targets[MAX_JUMP_TARGETS];
	size_t jump_target_count;
};

static void postpone(struct trace *trace, const struct path *path, uint64_t elf_vaddr)
{
	if (trace->pending_count == MAX_PENDING_PATHS)
		return;
	trace->pending[trace->pending_count] = *path;
	trace->pending[trace->pending_count++].elf_vaddr = elf_vaddr;
}

static void postpone_jump(struct trace *trace, const struct path *path, uint64_t target_vaddr)
{
	for (size_t i = 0; i < trace->jump_target_count; i++)
		if (trace->jump_targets[i] == target_vaddr)
			return;
	if (trace->jump_target_count == MAX_JUMP_TARGETS)
		return;
	trace->jump_targets[trace->jump_target_count++] = target_vaddr;
	postpone(trace, path, target_vaddr);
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

static void start_row(struct cfi_row *row, uint8_t cfa_register, int32_t cfa_offset)
{
	*row = (struct cfi_row){
		.cfa = { .kind = CFI_IS_REGISTER,
			 .base_register = cfa_register,
			 .offset = cfa_offset },
		.return_register = ARM64_LR,
	};
}

static bool set_saved(struct cfi_row *row, unsigned int number, struct arm64_value value)
{
	if (value.kind != ARM64_LOADED || value.base != row->cfa.base_register ||
	    value.offset >= row->cfa.offset)
		return false;
	row->registers[number] = (struct cfi_rule){ .kind = CFI_AT_OFFSET,
						    .offset = value.offset - row->cfa.offset };
	return true;
}

/* A path that has run on into the next function ends here, since the call spoilt its x30. */
static bool rules_from_return(const struct arm64_frame *frame, unsigned int return_register,
			      struct cfi_row *row)
{
	struct arm64_value sp = frame->registers[ARM64_SP], fp = frame->registers[ARM64_FP];
	struct arm64_value target = frame->registers[return_register];

	if (sp.kind != ARM64_FIRST || (sp.base != ARM64_SP && sp.base != ARM64_FP) || sp.offset < 0)
		return false;
	start_row(row, sp.base, sp.offset);
	if (!arm64_is_first(fp, ARM64_FP) && !set_saved(row, ARM64_FP, fp))
		return false;
	if (target.kind == ARM64_FIRST && target.offset == 0) {
		row->return_register = target.base;
		return true;
	}
	return set_saved(row, ARM64_LR, target);
}

/* An indirect jump is a switch, unless it uses the linker's registers or follows an epilogue. */
static bool rules_from_tail_call(struct trace *trace, struct path *path, unsigned int via)
{
	struct arm64_value *registers = path->frame.registers;

	if (via != 16 && via != 17 && registers[ARM64_LR].kind != ARM64_LOADED)
		return false;
	if (arm64_instruction_at(trace->binary, path->elf_vaddr - PLT_PUSH_DISTANCE).bits ==
	    PLT_PUSH)
		registers[ARM64_SP].offset += 16;
	return rules_from_return(&path->frame, ARM64_LR, trace->row);
}

/* The stack comes first: the program may have taken another path to the site, with a call in it. */
static bool find_saved(const struct arm64_frame *frame, unsigned int number, struct cfi_row *row)
{
	struct arm64_value sp = frame->registers[ARM64_SP];

	for (size_t i = 0; i < frame->store_count; i++) {
		struct arm64_value slot = frame->stores[i].slot;
		bool is_popped = sp.kind == ARM64_FIRST && slot.offset < sp.offset;

		if (arm64_is_first(frame->stores[i].value, number) && slot.base == ARM64_SP &&
		    !is_popped) {
			row->registers[number] =
				(struct cfi_rule){ .kind = CFI_AT_OFFSET, .offset = slot.offset };
			return true;
		}
	}
	return arm64_is_first(frame->registers[number], number);
}

static bool rules_from_prologue(const struct arm64_frame *frame, struct cfi_row *row)
{
	uint8_t base = frame->registers[ARM64_SP].kind == ARM64_FIRST ? ARM64_SP : ARM64_FP;
	struct arm64_value place = frame->registers[base];

	if (place.kind != ARM64_FIRST || place.base != ARM64_SP || place.offset > 0)
		return false;
	start_row(row, base, -place.offset);
	return find_saved(frame, ARM64_FP, row) && find_saved(frame, ARM64_LR, row);
}

/* True once it has filled the row. */
static bool follow(struct trace *trace, struct path path)
{
	for (; trace->budget-- > 0; path.elf_vaddr += ARM64_INSTRUCTION_BYTES) {
		if (path.elf_vaddr == trace->goal_vaddr)
			return rules_from_prologue(&path.frame, trace->row);

		struct arm64_instruction next = arm64_instruction_at(trace->binary, path.elf_vaddr);
		if (!arm64_frame_apply(&path.frame, &next))
			return false;

		switch (next.flow) {
		case ARM64_FLOW_NEXT:
			break;
		case ARM64_FLOW_BRANCH:
			postpone_jump(trace, &path, next.target_vaddr);
			break;
		case ARM64_FLOW_CALL:
		case ARM64_FLOW_CALL_INDIRECT:
			path.call_count++;
			postpone(trace, &path, path.elf_vaddr + ARM64_INSTRUCTION_BYTES);
			return false;
		case ARM64_FLOW_JUMP:
			postpone_jump(trace, &path, next.target_vaddr);
			return false;
		case ARM64_FLOW_JUMP_INDIRECT:
			return !trace->goal_vaddr &&
			       rules_from_tail_call(trace, &path, next.target_register);
		case ARM64_FLOW_RETURN:
			return !trace->goal_vaddr &&
			       rules_from_return(&path.frame, next.target_register, trace->row);
		case ARM64_FLOW_TRAP:
			return false;
		}
	}
	return false;
}

static bool run_trace(struct code_site from, uint64_t goal_vaddr, struct cfi_row *row)
{
	struct trace trace = { .binary = from.binary,
			       .goal_vaddr = goal_vaddr,
			       .row = row,
			       .budget = INSTRUCTION_BUDGET,
			       .pending_count = 1 };

	trace.pending[0].elf_vaddr = from.elf_vaddr;
	arm64_frame_init(&trace.pending[0].frame);
	if (from.is_return)
		arm64_frame_apply(&trace.pending[0].frame,
				  &(struct arm64_instruction){ .flow = ARM64_FLOW_CALL });
	while (trace.pending_count && trace.budget > 0)
		if (follow(&trace, take_best_path(&trace)))
			return true;
	return false;
}

static struct arm64_frame effect_at(struct binary *binary, uint64_t elf_vaddr)
{
	struct arm64_instruction instruction = arm64_instruction_at(binary, elf_vaddr);
	struct arm64_frame frame;

	arm64_frame_init(&frame);
	arm64_frame_apply(&frame, &instruction);
	return frame;
}

static bool lowers_sp(const struct arm64_frame *effect)
{
	return effect->registers[ARM64_SP].offset < 0;
}

static bool saves_link_register(const struct arm64_frame *effect)
{
	for (size_t i = 0; i < effect->store_count; i++)
		if (arm64_is_first(effect->stores[i].value, ARM64_LR))
			return true;
	return false;
}

/* Past the save of x30 that the site runs straight into, or else the site itself. */
static uint64_t end_of_pending_save(struct code_site site)
{
	for (uint64_t ahead = 0; ahead < MAX_SAVE_DISTANCE; ahead += ARM64_INSTRUCTION_BYTES) {
		uint64_t at = site.elf_vaddr + ahead;
		struct arm64_frame effect = effect_at(site.binary, at);

		if (site.is_return || arm64_instruction_at(site.binary, at).flow != ARM64_FLOW_NEXT)
			break;
		if (saves_link_register(&effect))
			return at + ARM64_INSTRUCTION_BYTES;
	}
	return site.elf_vaddr;
}

/* Without a symbol: where room is made for the x30 of the site's function, or 0. */
static uint64_t find_prologue(struct code_site site)
{
	uint64_t end_vaddr = end_of_pending_save(site);
	bool saves_lr = false;

	for (uint64_t back = 4; back <= MAX_PROLOGUE_DISTANCE; back += ARM64_INSTRUCTION_BYTES) {
		uint64_t at = end_vaddr - back;
		struct arm64_frame effect = effect_at(site.binary, at);

		saves_lr |= saves_link_register(&effect);
		/* The size of a large frame is put in a register just before. */
		if (saves_lr && effect.registers[ARM64_SP].kind == ARM64_UNKNOWN)
			return MIN(at - ARM64_INSTRUCTION_BYTES, site.elf_vaddr);
		if (!saves_lr || !lowers_sp(&effect))
			continue;
		effect = effect_at(site.binary, at - ARM64_INSTRUCTION_BYTES);
		if (!lowers_sp(&effect))
			return MIN(at, site.elf_vaddr);
	}
	return 0;
}

bool arm64_infer_rules(const struct architecture *arch, uint64_t start_vaddr, struct code_site site,
		       struct cfi_row *row)
{
	struct code_site start = { site.binary, start_vaddr, false };

	/* The way from a known start cannot stray into another function, so it comes first. */
	if (start_vaddr && run_trace(start, site.elf_vaddr, row))
		return true;
	if (run_trace(site, 0, row))
		return true;
	if (start_vaddr)
		return false;
	start.elf_vaddr = find_prologue(site);
	return start.elf_vaddr && run_trace(start, site.elf_vaddr, row);
}
