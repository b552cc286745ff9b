#include "runtime/v8/v8.h"

#include <errno.h>
#include <string.h>

#include "runtime/script/script.h"
#include "runtime/v8/build.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/outside.h"
#include "v8_sampler.object.h"

struct engines {
	const struct runtime_host *host;
	struct live_refusal refusal;
};

struct engine {
	struct engines *all;
	pid_t pid;
	uint64_t address; /* in V8's file */
	char version[RUNTIME_VERSION_SIZE];

	struct v8_heap heap;
	struct v8_functions functions;
	struct v8_codes codes;
	struct v8_frames frames;
};

static void *open_engines(const struct runtime_host *host)
{
	return xmemdup(&(struct engines){ host, .refusal.what_has = "JavaScript has" },
		       sizeof(struct engines));
}

static void see_target(void *shared, const struct runtime_target *target)
{
	runtime_hurry(((struct engines *)shared)->host, PROMPT_AT_ONCE, target->time_ns);
}

static size_t forget(struct engine *engine)
{
	size_t bytes = engine->heap.cache.bytes;

	v8_codes_clear(&engine->codes);
	v8_functions_clear(&engine->functions);
	live_cache_clear(&engine->heap.cache);
	return bytes;
}

static void *attach(void *shared, const struct runtime_target *target)
{
	struct engine *engine = xzalloc(sizeof(*engine));

	engine->all = shared;
	engine->pid = target->pid;
	engine->address = target->address;
	memcpy(engine->version, target->build->version, sizeof(engine->version));
	memcpy(&engine->heap.layout, &target->build->layout, sizeof(engine->heap.layout));
	engine->functions.heap = &engine->heap;
	engine->codes.functions = &engine->functions;
	engine->codes.wants_lines = engine->all->host->wants_lines;
	engine->frames.codes = &engine->codes;
	forget(engine);
	return engine;
}

static void detach(void *state)
{
	struct engine *engine = state;

	forget(engine);
	live_reader_done(&engine->heap.reader);
	free(engine);
}

static const char *version(void *state)
{
	return ((struct engine *)state)->version;
}

/* What an ended process has taught cannot be read again. */
static size_t evict_state(void *state)
{
	struct engine *engine = state;

	return live_reader_evict(&engine->heap.reader) +
	       (engine->heap.reader.outage == -ESRCH ? 0 : forget(engine));
}

static void expire_state(void *state)
{
	struct v8_heap *heap = &((struct engine *)state)->heap;

	live_reader_evict(&heap->reader);
	if (live_cache_has_doubled(&heap->cache))
		evict_state(state);
}

/* A std::string starts with a pointer in libstdc++; a short one with its size in libc++. */
static void read_node_version(struct engine *engine, uint64_t address)
{
	struct live_reader *reader = &engine->heap.reader;
	char text[RUNTIME_VERSION_SIZE];

	reader->failed = false;

	uint64_t first = live_reader_word(reader, address);
	live_reader_string(reader, first == address + 16 ? first : address + 1, text, sizeof(text));
	if (text[0] >= '1' && text[0] <= '9' && !text[strspn(text, "0123456789.")])
		memcpy(engine->version, text, sizeof(text));
}

static bool open_memory(struct engine *engine, struct binary *binary)
{
	if (engine->heap.reader.memory)
		return true;
	if (!live_reader_open(&engine->heap.reader, engine->pid, &engine->all->refusal))
		return false;
	if (engine->codes.wants_lines)
		v8_bytecode_sizes_read(&engine->codes.bytecode_sizes, binary);
	return true;
}

static void foresee(void *state, const struct event *event)
{
	struct engine *engine = state;
	const struct sample *sample = &event->sample;
	struct stack_memory stack = { .sample = sample };
	unsigned int pc_number = architecture_of(sample->abi)->pc;
	uint64_t pc;

	v8_codes_foresee(&engine->codes, sample->registers[pc_number], event->time_ns);
	for (size_t i = 0; i < sample->script.frame_count; i++) {
		if (stack_memory_read(&stack, sample->script.frames[i].stack_address + 8, 8, &pc))
			v8_codes_foresee(&engine->codes, pc - 1, event->time_ns);
	}
}

static bool begin(void *state, const struct event *sample, const struct code_map *map)
{
	struct engine *engine = state;
	struct v8_heap *heap = &engine->heap;
	struct code_location code = map->locate(map->context, engine->address);
	uint64_t bias = engine->address - code.elf_vaddr;

	if (code.kind != CODE_BINARY || sample->sample.user_stack != USER_STACK_COPIED)
		return false;
	if (!open_memory(engine, code.binary))
		return false;
	runtime_hurry(engine->all->host, PROMPT_AT_ONCE, sample->time_ns);
	if (heap->cache.unchecked.count)
		live_cache_check_ahead(&heap->cache, &heap->reader);
	if (heap->cache.is_full)
		evict_state(engine);
	live_cache_begin(&heap->cache, &heap->reader, sample->time_ns);
	/* Once it runs JavaScript, Node has set itself up. */
	if (heap->layout.node_metadata_vaddr && sample->sample.script.frame_count) {
		read_node_version(engine, bias + heap->layout.node_metadata_vaddr);
		heap->layout.node_metadata_vaddr = 0;
	}
	engine->frames.engine = code.binary;
	return true;
}

static enum runtime_outcome step(void *state, struct runtime_step *frame)
{
	return v8_frames_step(&((struct engine *)state)->frames, frame);
}

static bool confirm(void *state)
{
	struct v8_heap *heap = &((struct engine *)state)->heap;

	return live_cache_confirm(&heap->cache, &heap->reader);
}

static const struct script_runtime notes = {
	.sampler = v8_sampler_object,
	.walk_outside = v8_walk_outside,
};

const struct runtime v8_runtime = {
	.name = "node",
	.title = "Node with",
	.file_names = { "node", "nodejs", "libnode.so*" },
	.advice = "start node with --perf-basic-prof --interpreted-frames-native-stack",
	.probe = v8_probe,
	.open = open_engines,
	.close = free,
	.see_target = see_target,
	.attach = attach,
	.detach = detach,
	.version = version,
	.evict_state = evict_state,
	.expire_state = expire_state,
	.foresee = foresee,
	.begin = begin,
	.step = step,
	.steps_in_files = true,
	.confirm = confirm,
	.script = &notes,
};
