#include "unwind/unwinder.h"

#include "unwind/chain_walk.h"
#include "unwind/stack_walk.h"

static const struct architecture *const architectures[] = {
	[ABI_X86_64] = &architecture_x86_64,
	[ABI_I386] = &architecture_i386,
	[ABI_ARM64] = &architecture_arm64,
};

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

void unwinder_set_runtime(struct unwinder *unwinder, const struct runtime_stepper *runtime)
{
	unwinder->runtime = runtime;
}

struct user_stack_trace unwinder_walk(struct unwinder *unwinder, const struct sample *sample,
				      const struct code_map *code)
{
	if (sample->abi >= ARRAY_SIZE(architectures))
		return (struct user_stack_trace){ .truncation = TRUNCATION_NO_CFI };

	struct walk walk = { .unwinder = unwinder,
			     .arch = architectures[sample->abi],
			     .sample = sample,
			     .code = code,
			     .runtime = unwinder->runtime,
			     .first_miss_count = unwinder->rules.miss_count };

	walk.code_address_mask =
		walk.arch->link_register ? walk.arch->code_address_mask() : UINT64_MAX;
	unwinder->frames.count = 0;
	enum truncation truncation =
		sample->user_stack == USER_STACK_WALKED ? chain_walk(&walk) : stack_walk(&walk);
	return (struct user_stack_trace){ .frames = unwinder->frames.items,
					  .count = unwinder->frames.count,
					  .truncation = truncation,
					  .guessed = walk.guessed };
}

bool unwinder_may_be_caller(enum abi abi, const struct code_location *code)
{
	struct code_site site = { code->binary, code->elf_vaddr + 1, true };
	uint64_t failed_reads = binary_failed_reads(code->binary);

	return architectures[abi]->follows_call(architectures[abi], site) ||
	       binary_failed_reads(code->binary) != failed_reads;
}
