#include "runtime/php/jit.h"

#include "runtime/script/branches.h"
#include "runtime/script/compiled.h"

#define PROBES 15

/* Some places lie in an epilogue or among pushed arguments, so the commonest frame size wins. */
static uint64_t find_body(struct walk *walk, uint64_t engine_address)
{
	struct code_location code = walk->code->locate(walk->code->context, engine_address);
	uint64_t start =
		code.kind == CODE_BINARY ? binary_export_vaddr(code.binary, "execute_ex") : 0;
	size_t step = start ? branches_function_bytes(code.binary, start) / (PROBES + 1) : 0;
	int32_t sizes[PROBES];
	size_t most = 0;
	uint64_t body = 0;

	for (size_t i = 0; step && i < PROBES; i++) {
		struct code_site site = { code.binary, (start + (i + 1) * step) & ~3ULL, true };
		const struct site_rule *rule =
			rule_cache_rule(&walk->unwinder->rules, walk->arch, site);
		size_t equal = 0;

		sizes[i] = rule->kind == RULE_COMPACT ? rule->compact.cfa_offset : 0;
		for (size_t j = 0; j <= i; j++)
			equal += sizes[i] && sizes[j] == sizes[i];
		if (equal > most) {
			most = equal;
			body = engine_address - code.elf_vaddr + site.elf_vaddr;
		}
	}
	return body;
}

/* Whether execute_ex() has a caller in PHP, if its frame starts at sp. */
static bool is_frame_of_loop(const struct php_jit *jit, struct runtime_step *step, uint64_t sp)
{
	struct walk *walk = step->walk;
	struct position body = walk_locate(walk, jit->body_address, true);
	struct registers caller = *step->registers;

	if (body.frame.code.kind != CODE_BINARY)
		return false;

	const struct site_rule *rule =
		rule_cache_rule(&walk->unwinder->rules, walk->arch, position_site(&body));
	registers_set(&caller, walk->arch->sp, sp);
	if (rule->kind != RULE_COMPACT ||
	    frame_rule_apply_compact(walk->arch, &rule->compact, step->stack, &caller) < 0)
		return false;

	struct position position = walk_locate(walk, caller.values[walk->arch->pc], true);
	return position.frame.code.kind == CODE_BINARY &&
	       walk_traits(walk, &position) & SITE_RETURNED_TO;
}

enum runtime_outcome php_jit_step(void *state, struct runtime_step *step)
{
	struct php_jit *jit = state;
	struct walk *walk = step->walk;

	if (!step->stack || !walk->sample->script.frame_count)
		return RUNTIME_DECLINED;

	/* A built-in function may run PCRE's code, above what looks like the loop's frame. */
	uint64_t buffer = step->position.frame.code.mapping_start;
	if (!step->position.is_return && walk->sample->script.frames[0].detail &&
	    buffer != jit->buffer)
		return RUNTIME_DECLINED;
	if (!jit->has_looked)
		jit->body_address = find_body(walk, jit->engine_address);
	jit->has_looked = true;

	uint64_t sp = step->registers->values[walk->arch->sp];
	/* The way out of a trace saves all registers, and the next is recorded from there. */
	const uint64_t starts[] = { sp, sp + (walk->arch->link_register ? 512 : 256) };

	for (size_t i = 0; jit->body_address && i < ARRAY_SIZE(starts); i++) {
		if (!is_frame_of_loop(jit, step, starts[i]))
			continue;
		jit->buffer = buffer;
		return compiled_code_leave(step, "PHP JIT", starts[i], jit->body_address);
	}
	return RUNTIME_DECLINED;
}
