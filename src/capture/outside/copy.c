#include "capture/outside/copy.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/memory_budget.h"
#include "capture/bpf/map_plan.h"
#include "capture/decode.h"

/* Last, since it takes over the word "settings". */
#include "bpf/go_stack.h"

/* No sample follows that would describe the rest. */
#define SCRIPT_BYTES (4 * SCRIPT_RECORD_BYTES)

_Thread_local struct outside_work *outside_work;

/* By DWARF's numbers. */
static const struct {
	unsigned int sp, fp, last_saved, pc;
} machines[] = {
	[ABI_X86_64] = { 7, 6, 15, 16 },
	[ABI_I386] = { 4, 5, 7, 8 },
	[ABI_ARM64] = { 31, 29, 28, 32 },
};

uint64_t outside_program_shape(const struct sleeper *sleeper)
{
	const struct program_extent extent = { sleeper->start_code, sleeper->end_code,
					       sleeper->start_data, sleeper->end_data };

	return program_shape(sleeper->exe_bytes, &extent);
}

static void build_record(const struct outside_thread *thread, struct record_builder *builder)
{
	const struct sample *sample = thread->sample;
	const struct script_registers registers = {
		sample->registers[machines[sample->abi].sp],
		sample->registers[machines[sample->abi].fp],
		sample->registers[machines[sample->abi].last_saved],
		sample->registers[machines[sample->abi].pc],
		.link = sample->abi == ABI_ARM64 ? sample->registers[30] : 0,
		.x20 = sample->abi == ABI_ARM64 ? sample->registers[20] : 0,
	};

	memset(builder, 0, sizeof(*builder));
	builder->used = sizeof(builder->record);
	builder->record = (struct sample_record){ .start_time_ns = sample->start_time_ns,
						  .pid = (__u32)thread->pid,
						  .exec_count = sample->exec_count,
						  .is_32_bit = sample->abi == ABI_I386 };
	builder->script.registers = registers;
	for (size_t i = 0; i < SCRIPT_VARIANTS && !builder->script.is_found; i++) {
		const struct outside_walker *walker = &thread->walkers[i];

		if (walker->walk && !builder->record.is_32_bit)
			walker->walk(walker->sampler, outside_program_shape(&sample->sleeper),
				     sample->sleeper.start_code);
	}
	settings.record_capacity = builder->used + map_plan_native_record_bytes(&settings);
	/* On arm64, Go has g there. */
	add_stacks(builder, registers.sp, registers.fp,
		   sample->abi == ABI_ARM64 ? registers.last_saved : 0);
}

static struct event *copy(const struct outside_thread *thread, size_t stack_bytes, bool *is_deep)
{
	struct outside_work work = { .thread = thread };
	struct stack_key key;

	outside_work = &work;
	settings.stack_bytes = roundup(stack_bytes, sizeof(__u64));
	settings.record_capacity = thread->walkers[0].walk ? SCRIPT_BYTES : 0;
	settings.wants_lines = thread->wants_lines;
	settings.key_seed = hash_bytes("", 0); /* the sampler's, so that a code has one key */

	AUTO(free)
	struct record_builder *builder =
		xmalloc(sizeof(*builder) + sizeof(builder->record) + settings.record_capacity +
			map_plan_native_record_bytes(&settings) + 2 * RECORD_SLACK_BYTES);

	work.builder = builder;
	build_record(thread, builder);
	outside_work = NULL;
	*is_deep = builder->rest.end && builder->rest.ends_at_top;
	return decode_sample(cursor_over(&builder->record, builder->used), 1, &key);
}

struct event *outside_copy(const struct outside_thread *thread)
{
	bool is_deep;
	struct event *event = copy(thread, thread->stack_bytes, &is_deep);

	if (!is_deep || !thread->copies_deep_stacks ||
	    memory_budget_room() < 4 * MAX_DEEP_STACK_BYTES)
		return event;
	event_release(event);
	return copy(thread, MAX_DEEP_STACK_BYTES, &is_deep);
}
