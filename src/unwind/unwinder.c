#include "unwind/unwinder.h"

#include <errno.h>

#include "unwind/chain_walk.h"
#include "unwind/stack_walk.h"

#define MAX_PAGE_READS_PER_WALK 32

struct unwinder *unwinder_new(void)
{
	struct unwinder *unwinder = xzalloc(sizeof(*unwinder));

	rule_cache_init(&unwinder->rules);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_done(&unwinder->rules);
	vector_done(&unwinder->frames);
	free(unwinder);
}

void unwinder_enlarge(struct unwinder *unwinder, unsigned int doublings)
{
	rule_cache_enlarge(&unwinder->rules, doublings);
}

struct user_stack_trace unwinder_walk(struct unwinder *unwinder, const struct sample *sample,
				      const struct code_map *code,
				      const struct runtime_stepper *runtime)
{
	struct walk walk = { .unwinder = unwinder,
			     .arch = architecture_of(sample->abi),
			     .sample = sample,
			     .code = code,
			     .runtime = runtime,
			     .first_miss_count = unwinder->rules.miss_count,
			     .page_reads_left = MAX_PAGE_READS_PER_WALK };

	walk.code_address_mask =
		walk.arch->link_register ? walk.arch->code_address_mask() : UINT64_MAX;
	unwinder->frames.count = 0;

	READ_SCOPE(reads);
	enum truncation truncation = sample->user_stack == USER_STACK_WALKED ? chain_walk(&walk)
				     : sample->user_stack == USER_STACK_RECORDED
					     ? chain_walk_recorded(&walk)
					     : stack_walk(&walk);

	if (truncation == TRUNCATION_FILE_GONE && reads.rc == -ENOMEM)
		truncation = TRUNCATION_MEMORY_LIMIT;
	return (struct user_stack_trace){ .frames = unwinder->frames.items,
					  .count = unwinder->frames.count - walk.has_refused_frame,
					  .has_refused_frame = walk.has_refused_frame,
					  .truncation = truncation,
					  .missed_address = walk.missed_address,
					  .guessed = walk.guessed,
					  .lacked_memory = reads.rc == -ENOMEM };
}

bool unwinder_may_be_caller(enum abi abi, const struct code_location *code)
{
	struct code_site site = { code->binary, code->elf_vaddr + 1, true };
	READ_SCOPE(reads);

	return code_site_call(architecture_of(abi), site) != CALL_NONE || reads.rc;
}
