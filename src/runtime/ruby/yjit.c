#include "runtime/ruby/yjit.h"

#include "runtime/script/compiled.h"

/* The entry pushes three registers. Around a call, the code may push all that a caller saves. */
#define MAX_PUSHED_WORDS 48

static bool returns_into_ruby(struct script_loops *loops, struct walk *walk, uint64_t address)
{
	struct position caller = walk_locate(walk, address, true);

	return script_loops_role(loops, &caller.frame.code, walk->arch->abi) != LOOP_ROLE_NONE &&
	       walk_traits(walk, &caller) & SITE_RETURNED_TO;
}

/*
 * The frame holds only what was pushed, and so no stale address. Below the return address is the
 * frame pointer, if the entry has saved it: on arm64, and under --yjit-perf.
 */
enum runtime_outcome ruby_yjit_step(void *loops, struct runtime_step *step)
{
	struct walk *walk = step->walk;
	const struct architecture *arch = walk->arch;
	uint64_t word, fp;

	if (!step->stack || !walk->sample->script.frame_count)
		return RUNTIME_DECLINED;

	uint64_t sp = step->registers->values[arch->sp];
	for (uint64_t at = sp; at - sp < 8ULL * MAX_PUSHED_WORDS; at += 8) {
		if (!stack_memory_read(step->stack, at, 8, &word))
			break;
		if (!returns_into_ruby(loops, walk, word))
			continue;

		bool has_record = registers_get(step->registers, arch->fp, &fp) && fp == at - 8;
		if (arch->link_register && !has_record)
			break;
		if (has_record && stack_memory_read(step->stack, fp, 8, &fp))
			registers_set(step->registers, arch->fp, fp);
		return compiled_code_leave(step, "YJIT", at + 8, word);
	}
	return RUNTIME_DECLINED;
}
