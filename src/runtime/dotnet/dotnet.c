#include "runtime/dotnet/dotnet.h"

#include <errno.h>

#include "runtime/dotnet/build.h"
#include "runtime/dotnet/descriptor.h"
#include "runtime/dotnet/frames.h"

struct programs {
	const struct runtime_host *host;
	struct live_refusal refusal;
};

struct program {
	struct programs *all;
	pid_t pid;
	uint64_t address; /* in the runtime's file */
	struct dotnet_frames frames;
};

static void *open_programs(const struct runtime_host *host)
{
	return xmemdup(&(struct programs){ host, .refusal.what_has = ".NET methods have" },
		       sizeof(struct programs));
}

static void see_target(void *shared, const struct runtime_target *target)
{
	runtime_hurry(((struct programs *)shared)->host, PROMPT_AT_ONCE, target->time_ns);
}

static void *attach(void *shared, const struct runtime_target *target)
{
	struct program *program = xzalloc(sizeof(*program));
	struct dotnet_codes *codes = &program->frames.codes;

	program->all = shared;
	program->pid = target->pid;
	program->address = target->address;
	memcpy(&codes->vm.layout, &target->build->layout, sizeof(codes->vm.layout));
	dotnet_codes_clear(codes);
	return program;
}

static void detach(void *state)
{
	struct program *program = state;

	dotnet_codes_clear(&program->frames.codes);
	live_reader_done(&program->frames.codes.vm.reader);
	free(program);
}

/* What an ended process has taught cannot be read again. */
static size_t evict_state(void *state)
{
	struct dotnet_codes *codes = &((struct program *)state)->frames.codes;

	return live_reader_evict(&codes->vm.reader) +
	       (codes->vm.reader.outage == -ESRCH ? 0 : dotnet_codes_clear(codes));
}

static void expire_state(void *state)
{
	struct dotnet_vm *vm = &((struct program *)state)->frames.codes.vm;

	live_reader_evict(&vm->reader);
	if (live_cache_has_doubled(&vm->cache))
		evict_state(state);
}

/* The runtime fills in its table for debuggers as it starts, even if it is to allow none. */
static void find_sections(struct program *program, const struct code_map *map)
{
	struct dotnet_codes *codes = &program->frames.codes;
	struct dotnet_vm *vm = &codes->vm;
	struct code_location code = map->locate(map->context, program->address);
	uint64_t bias = program->address - code.elf_vaddr;

	if (code.kind != CODE_BINARY)
		return;
	vm->reader.failed = false;
	codes->section_map = live_reader_word(&vm->reader, bias + vm->layout.table_vaddr);
	if (codes->section_map && vm->layout.descriptor_vaddr)
		dotnet_descriptor_apply(&vm->reader, bias + vm->layout.descriptor_vaddr,
					&vm->layout);
}

static bool begin(void *state, const struct event *sample, const struct code_map *map)
{
	struct program *program = state;
	struct dotnet_codes *codes = &program->frames.codes;

	if (!live_reader_open(&codes->vm.reader, program->pid, &program->all->refusal) ||
	    sample->sample.abi != ABI_X86_64)
		return false;
	runtime_hurry(program->all->host,
		      dotnet_codes_may_be_freed(codes) ? PROMPT_AT_ONCE : PROMPT_SOON,
		      sample->time_ns);
	if (codes->vm.cache.is_full)
		evict_state(program);
	/* A thread that a sweep found asleep had its stack copied later. */
	codes->is_stack_current = sample->sample.wait.is_swept;
	live_cache_begin_or_go_on(&codes->vm.cache, &codes->vm.reader,
				  codes->is_stack_current ? UINT64_MAX : sample->time_ns);
	if (!codes->section_map)
		find_sections(program, map);
	return codes->section_map;
}

static enum runtime_outcome step(void *state, struct runtime_step *frame)
{
	return dotnet_frames_step(&((struct program *)state)->frames, frame);
}

static bool confirm(void *state)
{
	return dotnet_frames_confirm(&((struct program *)state)->frames);
}

const struct runtime dotnet_runtime = {
	.name = "dotnet",
	.title = ".NET",
	.file_names = { "libcoreclr.so" },
	.probe = dotnet_probe,
	.open = open_programs,
	.close = free,
	.see_target = see_target,
	.attach = attach,
	.detach = detach,
	.evict_state = evict_state,
	.expire_state = expire_state,
	.begin = begin,
	.step = step,
	.steps_in_files = true,
	.confirm = confirm,
};
