#include "unwind/arm64/trace.h"

#include "unwind/arm64/effects.h"

#define MAX_PROLOGUE_DISTANCE (2 * KIB)
#define MAX_SAVE_DISTANCE 64
/* A PLT's first entry pushes x16 and x30, this far before it jumps to the loader. */
#define PLT_PUSH 0xa9bf7bf0
#define PLT_PUSH_DISTANCE 16

static struct arm64_instruction read_at(const struct code_reader *code, uint64_t address)
{
	return arm64_decode(code_reader_read(code, address, ARM64_INSTRUCTION_BYTES), address);
}

/* A path that has run on into the next function gives no rule, since the call spoilt its x30. */
static struct trace_move leave(const struct trace_path *path, unsigned int via,
			       enum confidence confidence)
{
	return (struct trace_move){ MOVE_EXIT, .target = path->values.registers[via],
				    .confidence = confidence };
}

/* It is a switch, unless it uses the linker's registers or follows an epilogue. */
static struct trace_move jump_indirectly(const struct architecture *arch,
					 const struct code_reader *code, struct trace_path *path,
					 unsigned int via)
{
	struct value *registers = path->values.registers;
	uint64_t address = path->address - ARM64_INSTRUCTION_BYTES;

	if (via == 16 || via == 17 || registers[ARM64_LR].kind == VALUE_LOADED) {
		if (read_at(code, address - PLT_PUSH_DISTANCE).bits == PLT_PUSH)
			registers[ARM64_SP] = value_plus(registers[ARM64_SP], 16);
		return leave(path, ARM64_LR,
			     code->is_generated ? CONFIDENCE_GUESS : CONFIDENCE_HIGH);
	}
	if (via == ARM64_SP || !trace_can_follow_jump(arch, path, registers[via]))
		return (struct trace_move){ .kind = MOVE_NOWHERE };

	struct trace_move move = leave(path, via, CONFIDENCE_LOW);
	move.may_jump = true;
	return move;
}

struct trace_move arm64_advance(const struct architecture *arch, const struct code_reader *code,
				struct trace_path *path)
{
	struct arm64_instruction next = read_at(code, path->address);

	path->address += ARM64_INSTRUCTION_BYTES;
	switch (next.flow) {
	case ARM64_FLOW_NEXT:
		arm64_apply(&path->values, next.bits);
		return (struct trace_move){ .kind = MOVE_ON };
	case ARM64_FLOW_CALL:
	case ARM64_FLOW_CALL_INDIRECT:
		return (struct trace_move){ .kind = MOVE_CALL };
	case ARM64_FLOW_BRANCH:
		return (struct trace_move){ MOVE_BRANCH, .target_address = next.target_vaddr };
	case ARM64_FLOW_JUMP:
		return (struct trace_move){ MOVE_JUMP, .target_address = next.target_vaddr };
	case ARM64_FLOW_JUMP_INDIRECT:
		return jump_indirectly(arch, code, path, next.target_register);
	case ARM64_FLOW_RETURN:
		return leave(path, next.target_register, CONFIDENCE_HIGH);
	default:
		return (struct trace_move){ .kind = MOVE_NOWHERE };
	}
}

static struct trace_values effect_at(struct binary *binary, uint64_t elf_vaddr)
{
	struct trace_values values;

	trace_values_init(&values, ARM64_SP, ARM64_FP);
	arm64_apply(&values, arm64_instruction_at(binary, elf_vaddr).bits);
	return values;
}

static bool lowers_sp(const struct trace_values *effect)
{
	return effect->registers[ARM64_SP].offset < 0;
}

static bool saves_link_register(const struct trace_values *effect)
{
	for (size_t i = 0; i < effect->store_count; i++)
		if (value_is_first(effect->stores[i].value, ARM64_LR))
			return true;
	return false;
}

/* Past the save of x30 that the site runs straight into, or else the site itself. */
static uint64_t end_of_pending_save(struct code_site site)
{
	for (uint64_t ahead = 0; ahead < MAX_SAVE_DISTANCE; ahead += ARM64_INSTRUCTION_BYTES) {
		uint64_t at = site.elf_vaddr + ahead;
		struct trace_values effect = effect_at(site.binary, at);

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
		struct trace_values effect = effect_at(site.binary, at);

		saves_lr |= saves_link_register(&effect);
		/* The size of a large frame is put in a register just before. */
		if (saves_lr && effect.registers[ARM64_SP].kind == VALUE_UNKNOWN)
			return MIN(at - ARM64_INSTRUCTION_BYTES, site.elf_vaddr);
		if (!saves_lr || !lowers_sp(&effect))
			continue;
		effect = effect_at(site.binary, at - ARM64_INSTRUCTION_BYTES);
		if (!lowers_sp(&effect))
			return MIN(at, site.elf_vaddr);
	}
	return 0;
}

bool arm64_infer_rule(const struct architecture *arch, struct code_reader *code,
		      uint64_t start_vaddr, struct code_site site, struct traced_rule *rule)
{
	/* The way from a known start cannot stray into another function, so it comes first. */
	if (start_vaddr && trace_from_start(arch, code, start_vaddr, site.elf_vaddr, rule))
		return true;
	if (trace_to_exit(arch, code, site.elf_vaddr, site.is_return, rule))
		return true;
	if (start_vaddr)
		return false;
	start_vaddr = find_prologue(site);
	return start_vaddr && trace_from_start(arch, code, start_vaddr, site.elf_vaddr, rule);
}
