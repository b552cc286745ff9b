#include "runtime/cpython/codes.h"

#include "base/cleanup.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/vector.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/text.h"

#define MAX_ASKED 4096
#define OVERHEAD_BYTES 64 /* of a code, in the table and in malloc() */
/* What is freed at once leaves holes, in which longer-lived allocations settle. */
#define EVICTED_ONE_IN 16
#define CUT_MARK "..."

struct known_code {
	uint64_t key, last_use;
	size_t bytes;
	const char *name, *file;
	struct python_line_table lines;
	int32_t last_instruction; /* a caller stays at one for many samples */
	uint32_t last_line;
	bool is_shim;
	char data[];
};

struct python_codes {
	struct python_forgetter forgetter;
	struct table by_key; /* struct known_code * */
	struct table asked; /* keys */
	size_t bytes, max_bytes;
	uint64_t uses;
};

struct python_codes *python_codes_new(struct python_forgetter forgetter, size_t max_bytes)
{
	struct python_codes *codes = xmalloc(sizeof(*codes));

	*codes = (struct python_codes){ .forgetter = forgetter,
					.by_key = TABLE_OF(uint64_t, struct known_code *),
					.asked = TABLE_OF(uint64_t, bool),
					.max_bytes = max_bytes };
	return codes;
}

void python_codes_free(struct python_codes *codes)
{
	table_for_each(struct known_code *, code, &codes->by_key)
		free(*code);
	table_done(&codes->by_key);
	table_done(&codes->asked);
	free(codes);
}

static void forget(const struct python_codes *codes, uint64_t key)
{
	if (codes->forgetter.forget)
		codes->forgetter.forget(codes->forgetter.context, key);
}

static int compare_uses(const void *left, const void *right)
{
	const struct known_code *const *a = left, *const *b = right;

	return ((*a)->last_use > (*b)->last_use) - ((*a)->last_use < (*b)->last_use);
}

bool python_codes_evict(struct python_codes *codes, size_t bytes)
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

/* From 3.13, a frame of this code lies between a class's caller and its __init__. */
static bool is_init_shim(const char *name, const char *file)
{
	return strcmp(name, "__init__") == 0 && strcmp(file, "__init__") == 0;
}

static struct known_code *new_code(const struct python_code *from)
{
	AUTO(free) char *name = python_text_to_utf8(from->name);
	AUTO(free) char *file = python_text_to_utf8(from->filename);
	size_t size = sizeof(struct known_code) + strlen(name) + strlen(file) +
		      2 * sizeof(CUT_MARK) + from->line_table_size;
	struct known_code *code = xzalloc(size);
	char *room = code->data;

	code->name = room;
	room = stpcpy(stpcpy(room, name), from->name.cut ? CUT_MARK : "") + 1;
	code->file = room;
	room = stpcpy(stpcpy(room, from->filename.cut ? CUT_MARK : ""), file) + 1;
	if (from->line_table_size)
		memcpy(room, from->line_table, from->line_table_size);
	code->lines = (struct python_line_table){ .minor_version = from->minor_version,
						  .first_line = from->first_line,
						  .bytes = cursor_over(room, from->line_table_size),
						  .is_cut = from->line_table_cut };
	code->key = from->key;
	code->bytes = size + OVERHEAD_BYTES;
	code->last_instruction = -1;
	code->is_shim = is_init_shim(name, file);
	return code;
}

static void learn(struct python_codes *codes, const struct python_code *from)
{
	if (!from->key || table_find(&codes->by_key, &from->key))
		return;

	AUTO(free) struct known_code *code = new_code(from);
	if (!memory_budget_allows(code->bytes))
		return;

	size_t max_bytes = memory_budget_share(8, codes->max_bytes);
	if (codes->bytes + code->bytes > max_bytes)
		python_codes_evict(codes, max_bytes / EVICTED_ONE_IN + code->bytes);
	code->last_use = ++codes->uses;
	codes->bytes += code->bytes;
	*(struct known_code **)table_insert(&codes->by_key, &from->key, NULL) = TAKE(code);
}

void python_codes_learn(struct python_codes *codes, const struct python_stack *stack)
{
	for (size_t i = 0; i < stack->code_count; i++)
		learn(codes, &stack->codes[i]);
}

void python_codes_begin_batch(struct python_codes *codes)
{
	table_done(&codes->asked);
}

static void ask_for(struct python_codes *codes, uint64_t key)
{
	bool is_new = false;

	if (key && codes->asked.count < MAX_ASKED)
		*(bool *)table_insert(&codes->asked, &key, &is_new) = true;
	if (is_new)
		forget(codes, key);
}

static uint32_t line_of(struct known_code *code, int32_t instruction)
{
	if (instruction < 0)
		return (uint32_t)MAX(code->lines.first_line, 0);
	if (instruction != code->last_instruction) {
		code->last_instruction = instruction;
		code->last_line = python_line_at(code->lines, (uint32_t)instruction);
	}
	return code->last_line;
}

struct python_place python_codes_find(struct python_codes *codes, const struct python_frame *frame)
{
	struct known_code **found = table_find(&codes->by_key, &frame->code_key);

	if (!found) {
		ask_for(codes, frame->code_key);
		return (struct python_place){ 0 };
	}

	struct known_code *code = *found;
	code->last_use = ++codes->uses;
	return (struct python_place){ .name = code->name[0] ? code->name : NULL,
				      .file = code->file[0] ? code->file : NULL,
				      .line = line_of(code, frame->instruction),
				      .is_shim = code->is_shim };
}
