#include "event/source.h"

static bool await_nothing(void *context, uint64_t time_ns)
{
	return true;
}

static void ignore_number(void *context, uint64_t number)
{
}

static void ignore_name(void *context, const char *name)
{
}

static void ignore_file(void *context, const struct script_file_key *key,
			const struct script_file *file, sampler_object *object)
{
}

static void ignore_promptness(void *context, enum promptness promptness, uint64_t until_ns)
{
}

static void ignore_lesson(void *context, pid_t pid, pid_t tid, const struct stack_lesson *lesson)
{
}

static int sweep_nothing(void *context, live_block_visitor *keep, void *keep_context)
{
	return 0;
}

const struct event_source event_source_none = { .await = await_nothing,
						.be_prompt = ignore_promptness,
						.exclude_cgroup = ignore_name,
						.add_script_file = ignore_file,
						.forget_script_code = ignore_number,
						.teach_stack = ignore_lesson,
						.sweep_heap = sweep_nothing };
