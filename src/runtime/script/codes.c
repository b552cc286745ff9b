#include "runtime/script/codes.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "base/vector.h"

#define MAX_ASKED 4096
#define OVERHEAD_BYTES 64 /* of a code, in the table and in malloc() */
/* What is freed at once leaves holes, in which longer-lived allocations settle. */
#define EVICTED_ONE_IN 16
#define CUT_MARK "..."

struct place {
	int32_t position;
	uint32_t line;
};

struct known_code {
	uint64_t key, mark;
	_Atomic(uint64_t) last_use;
	size_t bytes;
	const struct script_runtime *runtime;
	const char *name, *file;
	struct script_lines lines;
	_Atomic(struct place) last_place; /* a caller stays at one for many samples */
	bool is_hidden;
	char data[];
};

struct script_codes {
	struct event_source source;
	struct table by_key; /* struct known_code * */
	pthread_mutex_t asked_lock;
	struct table asked; /* keys */
	size_t bytes, max_bytes;
	_Atomic(uint64_t) uses;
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
	table_for_each(struct known_code *, code, &codes->by_key)
		free(*code);
	table_done(&codes->by_key);
	table_done(&codes->asked);
	free(codes);
}

static void forget(const struct script_codes *codes, uint64_t key)
{
	codes->source.forget_script_code(codes->source.context, key);
}

static int compare_uses(const void *left, const void *right)
{
	const struct known_code *const *a = left, *const *b = right;

	return ((*a)->last_use > (*b)->last_use) - ((*a)->last_use < (*b)->last_use);
}

bool script_codes_evict(struct script_codes *codes, size_t bytes)
{
	VECTOR(struct known_code *) by_use = { 0 };
	size_t before = codes->bytes;

	table_for_each(struct known_code *, code, &codes->by_key)
		vector_push(&by_use, *code);
	vector_sort(&by_use, compare_uses);
	vector_for_each(code, &by_use) {
		if (before - codes->bytes >= bytes)
			break;
		forget(codes, (*code)->key);
		table_remove(&codes->by_key, &(*code)->key);
		codes->bytes -= (*code)->bytes;
		free(*code);
	}
	vector_done(&by_use);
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
	size_t size = sizeof(struct known_code) + strlen(name) + strlen(file) +
		      2 * sizeof(CUT_MARK) + from->lines.size;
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
	code->bytes = size + OVERHEAD_BYTES;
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
	if (!memory_budget_allows(code->bytes))
		return;

	size_t max_bytes = memory_budget_share(8, codes->max_bytes);
	if (codes->bytes + code->bytes > max_bytes)
		script_codes_evict(codes, max_bytes / EVICTED_ONE_IN + code->bytes);
	code->last_use = ++codes->uses;
	codes->bytes += code->bytes;
	*(struct known_code **)table_insert(&codes->by_key, &from->key, NULL) = TAKE(code);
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

	/* Threads may race, which only blurs the order of eviction. */
	struct known_code *code = *found;
	uint64_t use = atomic_load_explicit(&codes->uses, memory_order_relaxed) + 1;

	atomic_store_explicit(&codes->uses, use, memory_order_relaxed);
	atomic_store_explicit(&code->last_use, use, memory_order_relaxed);
	return (struct script_source){ .name = code->name[0] ? code->name : NULL,
				       .file = code->file[0] ? code->file : NULL,
				       .line = line_of(code, frame->position),
				       .is_hidden = code->is_hidden,
				       .mark = code->mark };
}
