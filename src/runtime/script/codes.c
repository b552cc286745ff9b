#include "runtime/script/codes.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"

#define MAX_ASKED 4096
#define TABLE_BYTES_PER_CODE 48
#define BLOCKS_WHEN_FULL 16
#define CUT_MARK "..."

struct place {
	int32_t position;
	uint32_t line;
};

struct known_code {
	uint64_t key, mark;
	const struct script_runtime *runtime;
	const char *name, *file;
	struct script_lines lines;
	_Atomic(struct place) last_place; /* a caller stays at one for many samples */
	_Atomic(uint64_t) last_use; /* the number of the block that was the newest then */
	uint32_t size; /* with data and padding */
	bool is_hidden;
	char data[]; /* name, file and lines */
};

/*
 * Codes lie side by side, and go a block at a time. Freed one by one, they would leave holes all
 * over the heap, in which longer-lived allocations settle.
 */
struct block {
	struct block *newer;
	uint64_t number;
	size_t size, used;
	uint8_t codes[];
};

struct script_codes {
	struct event_source source;
	struct table by_key; /* struct known_code * */
	pthread_mutex_t asked_lock;
	struct table asked; /* keys */
	size_t bytes, max_bytes;
	struct block *oldest, *newest;
	uint64_t newest_number;
};

struct script_codes *script_codes_new(struct event_source source, size_t max_bytes)
{
	struct script_codes *codes = xmalloc(sizeof(*codes));

	*codes = (struct script_codes){ .source = source,
					.by_key = TABLE_OF(uint64_t, struct known_code *),
					.asked_lock = PTHREAD_MUTEX_INITIALIZER,
					.asked = TABLE_OF(uint64_t, bool),
					.max_bytes = max_bytes };
	return codes;
}

void script_codes_free(struct script_codes *codes)
{
	while (codes->oldest) {
		AUTO(free) struct block *block = codes->oldest;

		codes->oldest = block->newer;
	}
	table_done(&codes->by_key);
	table_done(&codes->asked);
	free(codes);
}

static void forget(const struct script_codes *codes, uint64_t key)
{
	codes->source.forget_script_code(codes->source.context, key);
}

static size_t limit_of(const struct script_codes *codes)
{
	return memory_budget_share(8, codes->max_bytes);
}

static size_t cost_of(const struct known_code *code)
{
	return code->size + TABLE_BYTES_PER_CODE;
}

static void add_block(struct script_codes *codes, size_t size)
{
	struct block *block = xmalloc(sizeof(*block) + size);

	*block = (struct block){ .number = ++codes->newest_number, .size = size };
	*(codes->newest ? &codes->newest->newer : &codes->oldest) = block;
	codes->newest = block;
}

/* Copies it to the end of the newest block, where its key then finds it. */
static void append(struct script_codes *codes, const struct known_code *code)
{
	if (!codes->newest || codes->newest->size - codes->newest->used < code->size)
		add_block(codes, MAX(code->size, limit_of(codes) / BLOCKS_WHEN_FULL));

	struct block *block = codes->newest;
	struct known_code *copy = memcpy(block->codes + block->used, code, code->size);

	copy->name = copy->data;
	copy->file = copy->data + (code->file - code->data);
	copy->lines.bytes.pos = (uint8_t *)copy + (code->lines.bytes.pos - (const uint8_t *)code);
	block->used += code->size;
	codes->bytes += cost_of(code);
	*(struct known_code **)table_insert(&codes->by_key, &code->key, NULL) = copy;
}

/* The codes that were used in the time of the newer half of the blocks stay. */
static void drop_oldest_block(struct script_codes *codes)
{
	AUTO(free) struct block *block = codes->oldest;
	uint64_t middle = (block->number + codes->newest_number) / 2;

	codes->oldest = block->newer;
	if (!codes->oldest)
		codes->newest = NULL;
	for (size_t at = 0; at < block->used;) {
		const struct known_code *code = (const void *)(block->codes + at);

		at += code->size;
		codes->bytes -= cost_of(code);
		if (code->last_use > middle) {
			append(codes, code);
		} else {
			forget(codes, code->key);
			table_remove(&codes->by_key, &code->key);
		}
	}
}

bool script_codes_evict(struct script_codes *codes, size_t bytes)
{
	size_t before = codes->bytes;

	while (codes->oldest && before - codes->bytes < bytes)
		drop_oldest_block(codes);
	if (!codes->by_key.count)
		table_done(&codes->by_key);
	return codes->bytes < before;
}

static struct known_code *new_code(const struct script_runtime *runtime,
				   const struct script_code *from)
{
	struct script_names names = { 0 };
	bool is_shown = runtime->describe(from, &names);
	AUTO(free) char *name = names.name;
	AUTO(free) char *file = names.file;
	size_t size = roundup(sizeof(struct known_code) + strlen(name) + strlen(file) +
				      2 * sizeof(CUT_MARK) + from->lines.size,
			      _Alignof(struct known_code));
	struct known_code *code = xzalloc(size);
	char *room = code->data;

	code->name = room;
	room = stpcpy(stpcpy(room, name), from->name.cut ? CUT_MARK : "") + 1;
	code->file = room;
	room = stpcpy(stpcpy(room, from->file.cut ? CUT_MARK : ""), file) + 1;
	if (from->lines.size)
		memcpy(room, from->lines.bytes, from->lines.size);
	code->lines = (struct script_lines){ .version = from->version,
					     .first_line = from->first_line,
					     .bytes = cursor_over(room, from->lines.size),
					     .is_cut = from->lines.cut };
	code->key = from->key;
	code->mark = names.mark;
	code->size = (uint32_t)size;
	code->last_place = (struct place){ .position = -1 };
	code->is_hidden = !is_shown;
	code->runtime = runtime;
	return code;
}

static void learn(struct script_codes *codes, const struct script_runtime *runtime,
		  const struct script_code *from)
{
	if (!from->key || table_find(&codes->by_key, &from->key))
		return;

	AUTO(free) struct known_code *code = new_code(runtime, from);
	if (!memory_budget_allows(cost_of(code)))
		return;

	size_t needed = codes->bytes + cost_of(code), limit = limit_of(codes);
	if (needed > limit)
		script_codes_evict(codes, needed - limit);
	code->last_use = codes->newest_number;
	append(codes, code);
}

void script_codes_learn(struct script_codes *codes, const struct script_runtime *runtime,
			const struct script_stack *stack)
{
	for (size_t i = 0; i < stack->code_count; i++)
		learn(codes, runtime, &stack->codes[i]);
}

void script_codes_begin_batch(struct script_codes *codes)
{
	table_done(&codes->asked);
}

static void ask_for(struct script_codes *codes, uint64_t key)
{
	bool is_new = false;

	LOCK_SCOPE(&codes->asked_lock);
	if (key && codes->asked.count < MAX_ASKED)
		*(bool *)table_insert(&codes->asked, &key, &is_new) = true;
	if (is_new)
		forget(codes, key);
}

static uint32_t line_of(struct known_code *code, int32_t position)
{
	if (position < 0)
		return (uint32_t)MAX(code->lines.first_line, 0);
	if (!code->runtime->line_at)
		return (uint32_t)position;

	struct place place = code->last_place;
	if (position != place.position) {
		place = (struct place){ position,
					code->runtime->line_at(code->lines, (uint32_t)position) };
		code->last_place = place;
	}
	return place.line;
}

struct script_source script_codes_find(struct script_codes *codes, const struct script_frame *frame)
{
	struct known_code **found = table_find(&codes->by_key, &frame->code_key);

	if (!found) {
		ask_for(codes, frame->code_key);
		return (struct script_source){ 0 };
	}

	struct known_code *code = *found;

	atomic_store_explicit(&code->last_use, codes->newest_number, memory_order_relaxed);
	return (struct script_source){ .name = code->name[0] ? code->name : NULL,
				       .file = code->file[0] ? code->file : NULL,
				       .line = line_of(code, frame->position),
				       .is_hidden = code->is_hidden,
				       .mark = code->mark };
}
