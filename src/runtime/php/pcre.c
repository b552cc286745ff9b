#include "runtime/php/pcre.h"

#include "runtime/script/compiled.h"

#define MAX_FRAME_BYTES (64 * KIB)
#define CHECKED_CALLERS 4

/* PHP gives PCRE a stack for its work, so that this function calls the code itself. */
static bool is_in_match(struct walk *walk, uint64_t address)
{
	struct position position = walk_locate(walk, address, true);
	const struct code_location *code = &position.frame.code;
	if (code->kind != CODE_BINARY)
		return false;

	uint64_t start = binary_export_vaddr(code->binary, "pcre2_jit_match_8")
				 ?: binary_export_vaddr(code->binary, "php_pcre2_jit_match");
	return start && binary_function_at(code->binary, code->elf_vaddr).start_vaddr == start &&
	       walk_traits(walk, &position) & SITE_RETURNED_TO;
}

/* The code saves the others in places of its own choice. */
static struct registers with_only(const struct architecture *arch, uint64_t sp, uint64_t pc)
{
	struct registers registers = { 0 };

	registers_set(&registers, arch->sp, sp);
	registers_set(&registers, arch->pc, pc);
	return registers;
}

/* Only if that is certain: one of the next frames returns to where no call is. */
static bool is_stale(struct runtime_step *step, struct registers registers)
{
	struct walk *walk = step->walk;
	struct position position = walk_locate(walk, registers.values[walk->arch->pc], true);

	for (int i = 0; i < CHECKED_CALLERS && position.frame.code.kind == CODE_BINARY; i++) {
		const struct site_rule *rule = rule_cache_rule(&walk->unwinder->rules, walk->arch,
							       position_site(&position));

		if (rule->kind != RULE_COMPACT ||
		    frame_rule_apply_compact(walk->arch, &rule->compact, step->stack, &registers) <
			    0)
			break;
		position = walk_locate(walk, registers.values[walk->arch->pc], true);
		if (!(walk_traits(walk, &position) & SITE_RETURNED_TO))
			return true;
	}
	return false;
}

/* The frame has no known size, and may hold an earlier match's return address. So one must be left.
 */
enum runtime_outcome php_pcre_step(struct runtime_step *step)
{
	const struct architecture *arch = step->walk->arch;
	uint64_t sp = step->registers->values[arch->sp], word;
	struct registers caller = { 0 };

	for (uint64_t at = sp; !arch->link_register && at - sp < MAX_FRAME_BYTES &&
			       stack_memory_read(step->stack, at, sizeof(word), &word);
	     at += sizeof(word)) {
		struct registers candidate;

		if (!is_in_match(step->walk, word))
			continue;
		candidate = with_only(arch, at + sizeof(word), word);
		if (is_stale(step, candidate))
			continue;
		if (caller.known)
			return RUNTIME_DECLINED;
		caller = candidate;
	}
	if (!caller.known)
		return RUNTIME_DECLINED;
	step->registers->known &= caller.known;
	return compiled_code_leave(step, "PCRE JIT", caller.values[arch->sp],
				   caller.values[arch->pc]);
}
