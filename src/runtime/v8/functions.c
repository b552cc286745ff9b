#include "runtime/v8/functions.h"

#include <string.h>

#define MAX_SOURCE_LENGTH (64 * MIB)
#define MAX_NAMESAKES 16 /* those of older isolates are read again */
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_START 32 /* in the versions that have more before the locals */
#define SCOPE_FEWEST_FIELDS 3
#define SCOPE_MAX_LISTED_NAMES 74 /* more are in a table, which takes one word */

struct key {
	uint64_t script; /* its number; without one, the function's address */
	int32_t literal_id; /* for a script itself, its length */
	pid_t tid; /* each worker numbers its own scripts */
};

void v8_functions_clear(struct v8_functions *functions)
{
	table_done(&functions->functions);
	table_done(&functions->scripts);
	functions->functions = TABLE_OF(struct key, struct v8_function *);
	functions->scripts = TABLE_OF(struct key, struct v8_script *);
}

static const char *keep_text(struct v8_heap *heap, const char *text)
{
	return text ? v8_keep(heap, text, strlen(text)) : NULL;
}

static void keep_outline(struct v8_heap *heap, const struct outline *outline,
			 struct v8_script *script)
{
	script->line_count = outline->line_starts.count;
	script->method_count = outline->methods.count;
	script->line_starts = v8_keep(heap, outline->line_starts.items,
				      script->line_count * sizeof(*script->line_starts));
	script->methods = v8_keep(heap, outline->methods.items,
				  script->method_count * sizeof(*script->methods));
	script->class_names = v8_keep(heap, outline->class_names.items, outline->class_names.count);
	script->has_outline = script->line_starts && script->methods && script->class_names;
}

/* An object that is being moved has no type just then. */
static bool still_holds(struct v8_heap *heap, uint64_t object, uint64_t offset, uint64_t value)
{
	return v8_field(heap, object, offset) == value && v8_type_of(heap, value) != UINT16_MAX;
}

/* False if a part of it has moved meanwhile. A source that cannot be read gives no outline. */
static bool read_script(struct v8_heap *heap, uint64_t object, uint32_t id,
			struct v8_script *script)
{
	uint64_t name = v8_field(heap, object, V8_SCRIPT_NAME);
	uint64_t source = v8_field(heap, object, V8_SCRIPT_SOURCE);
	AUTO(free) char *text = v8_string_text(heap, name);
	struct outline outline = { 0 };

	script->line_offset = v8_small_integer(v8_field(heap, object, V8_SCRIPT_LINE_OFFSET));
	if (heap->reader.failed)
		return false;

	bool is_read = v8_string_length(heap, source) <= MAX_SOURCE_LENGTH &&
		       v8_string_read(heap, source, MAX_SOURCE_LENGTH, outline_add, &outline);

	outline_end(&outline);
	heap->reader.failed = false;
	live_reader_refresh(&heap->reader);

	bool is_same = v8_type_of(heap, object) == heap->layout.script_type &&
		       (uint32_t)v8_small_integer(v8_field(heap, object, V8_SCRIPT_ID)) == id &&
		       still_holds(heap, object, V8_SCRIPT_NAME, name) &&
		       still_holds(heap, object, V8_SCRIPT_SOURCE, source);
	if (is_same && is_read)
		keep_outline(heap, &outline, script);
	if (is_same && text && text[0])
		script->name = keep_text(heap, text);
	outline_done(&outline);
	return is_same;
}

static const struct v8_script *script_at(struct v8_functions *functions, uint64_t object,
					 struct v8_note note)
{
	struct v8_heap *heap = functions->heap;
	uint64_t source = v8_field(heap, object, V8_SCRIPT_SOURCE);
	struct key key = { note.script_id, (int32_t)v8_string_length(heap, source), note.tid };
	if (heap->reader.failed)
		return NULL;

	struct v8_script **known = table_find(&functions->scripts, &key);
	if (known)
		return *known;

	struct v8_script script = { 0 };
	struct v8_script *kept = read_script(heap, object, (uint32_t)key.script, &script)
					 ? v8_keep(heap, &script, sizeof(script))
					 : NULL;
	if (kept)
		*(struct v8_script **)table_insert(&functions->scripts, &key, NULL) = kept;
	return kept;
}

/* How many of the items, which each begin with a position, have one at or before this. */
static size_t count_up_to(const void *items, size_t count, size_t size, uint32_t position)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint32_t *)((const char *)items + middle * size) <= position)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

uint32_t v8_function_line(const struct v8_function *function, int32_t position)
{
	const struct v8_script *script = function->script;

	if (!script || !script->has_outline || position < function->start ||
	    position > function->end)
		return 0;

	size_t before = count_up_to(script->line_starts, script->line_count,
				    sizeof(*script->line_starts), (uint32_t)position);
	int64_t line = (int64_t)before + 1 + script->line_offset;
	return before < OUTLINE_MAX_LINES && line > 0 ? (uint32_t)line : 0;
}

static const char *class_of(const struct v8_function *function)
{
	const struct v8_script *script = function->script;
	size_t count = script && script->has_outline
			       ? count_up_to(script->methods, script->method_count,
					     sizeof(*script->methods), (uint32_t)function->start)
			       : 0;

	if (!count || script->methods[count - 1].position != (uint32_t)function->start)
		return NULL;
	return script->class_names + script->methods[count - 1].class_name;
}

struct names {
	uint64_t own, inferred;
};

/* After the locals come the name, its slot, a function's inferred name, and the range. */
static struct names read_scope(struct v8_heap *heap, uint64_t scope, struct v8_function *function)
{
	uint64_t locals = (uint32_t)v8_small_integer(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	uint64_t at = 8 * (1 + heap->layout.scope_first_local + locals +
			   (locals > SCOPE_MAX_LISTED_NAMES ? 1 : locals));
	struct names names = { v8_field(heap, scope, at), v8_field(heap, scope, at + 16) };

	at += v8_is_pointer(names.inferred) ? 24 : 16;
	if (heap->layout.scope_first_local > SCOPE_FEWEST_FIELDS)
		at = SCOPE_START;
	function->start = v8_small_integer(v8_field(heap, scope, at));
	function->end = v8_small_integer(v8_field(heap, scope, at + 8));
	return names;
}

/* To free. A script's own code has number 0, and its scope has other fields. */
static char *read_name(struct v8_heap *heap, uint64_t shared, bool is_top_level,
		       struct v8_function *function)
{
	struct names names = { v8_field(heap, shared, heap->layout.shared_name), 0 };

	function->end = INT32_MAX;
	if (is_top_level)
		return xstrdup("<top level>");
	if (v8_type_of(heap, names.own) == heap->layout.scope_type)
		names = read_scope(heap, names.own, function);

	AUTO(free) char *own = v8_string_text(heap, names.own);
	/* It is being moved. */
	if (!own && v8_is_pointer(names.own))
		return NULL;

	const char *class = class_of(function);
	/* One that WebAssembly exports has only its number. */
	if (own && own[0] && !function->script && !own[strspn(own, "0123456789")])
		return xasprintf("wasm-function[%s]", own);
	if (own && own[0])
		return class && strcmp(class, own) != 0 ? xasprintf("%s.%s", class, own)
							: TAKE(own);

	AUTO(free) char *inferred = v8_string_text(heap, names.inferred);
	uint32_t line = v8_function_line(function, function->start);
	if (inferred && inferred[0])
		return TAKE(inferred);
	return line ? xasprintf("<anonymous:%u>", line) : xstrdup("<anonymous>");
}

/* The script, which is 0 if the function has none. False if that is no function just now. */
static bool read_note(struct v8_heap *heap, struct v8_note *note, uint64_t *script)
{
	const struct v8_layout *layout = &heap->layout;

	heap->reader.failed = false;
	if (v8_type_of(heap, note->shared) != layout->shared_type)
		return false;
	note->literal_id = (int32_t)live_reader_uint(
		&heap->reader, note->shared - 1 + layout->shared_literal_id, sizeof(int32_t));
	*script = 0;
	if (note->literal_id == V8_NO_LITERAL_ID)
		return !heap->reader.failed;

	*script = v8_field(heap, note->shared, layout->shared_script);
	if (v8_type_of(heap, *script) != layout->script_type)
		*script = v8_field(heap, *script, V8_DEBUG_INFO_SCRIPT);
	note->script_id = (uint32_t)v8_small_integer(v8_field(heap, *script, V8_SCRIPT_ID));
	return v8_type_of(heap, *script) == layout->script_type && !heap->reader.failed;
}

static struct key key_of(struct v8_note note)
{
	return (struct key){ note.literal_id == V8_NO_LITERAL_ID ? note.shared : note.script_id,
			     note.literal_id, note.tid };
}

static bool is_still(struct v8_heap *heap, struct v8_note note)
{
	struct v8_note now = note;
	uint64_t script;

	return read_note(heap, &now, &script) && now.literal_id == note.literal_id &&
	       now.script_id == note.script_id;
}

/* To free. A collection may move any part of it between two reads, so it must come out twice. */
static char *read_certain_name(struct v8_heap *heap, struct v8_note note, bool is_top_level,
			       struct v8_function *function)
{
	struct v8_function first = *function;
	AUTO(free) char *name = read_name(heap, note.shared, is_top_level, &first);

	if (!name || heap->reader.failed)
		return NULL;
	live_reader_refresh(&heap->reader);

	AUTO(free)
	char *again =
		is_still(heap, note) ? read_name(heap, note.shared, is_top_level, function) : NULL;
	return again && !heap->reader.failed && strcmp(name, again) == 0 &&
			       first.start == function->start && first.end == function->end
		       ? TAKE(name)
		       : NULL;
}

static struct v8_function *read_function(struct v8_functions *functions, struct v8_note note,
					 uint64_t script, struct v8_function *namesake)
{
	struct v8_heap *heap = functions->heap;
	struct v8_function function = { .shared = note.shared, .namesake = namesake };
	struct key key = key_of(note);

	if (script) {
		function.script = script_at(functions, script, note);
	} else if ((function.entry = live_cache_alloc(&heap->cache, sizeof(*function.entry)))) {
		function.entry->checked_ns = heap->cache.now_ns;
		live_entry_witness(function.entry, &heap->reader,
				   note.shared - 1 + heap->layout.shared_name, sizeof(uint64_t));
	}

	if (!function.script && !function.entry)
		return NULL;

	AUTO(free)
	char *name = read_certain_name(heap, note, script && !note.literal_id, &function);
	function.name = keep_text(heap, name);

	struct v8_function *kept =
		function.name ? v8_keep(heap, &function, sizeof(function)) : NULL;
	if (kept)
		*(struct v8_function **)table_insert(&functions->functions, &key, NULL) = kept;
	return kept;
}

/* Gives the one that was last seen at shared, or else the newest. Returns whether that holds. */
static bool recall(struct v8_functions *functions, struct key key, uint64_t shared,
		   struct v8_function **out)
{
	struct v8_function **known = table_find(&functions->functions, &key);
	enum live_verdict verdict =
		!known		   ? LIVE_READ_AGAIN
		: !(*known)->entry ? LIVE_USE
				   : live_cache_consult(&functions->heap->cache, (*known)->entry);
	struct v8_function *each = verdict == LIVE_USE ? *known : NULL;

	*out = each;
	for (int i = 0; each && i < MAX_NAMESAKES; each = each->namesake, i++) {
		if (each->shared == shared) {
			*out = each;
			break;
		}
	}
	return verdict != LIVE_READ_AGAIN;
}

/* For one that cannot be read just now, the numbers must do, unless two isolates use them. */
static struct v8_function *if_unmistakable(struct v8_function *known, uint64_t shared)
{
	return known && known->shared != shared && known->namesake ? NULL : known;
}

/* Met at a new address, it has either been moved, or is another isolate's with the same numbers. */
static struct v8_function *meet(struct v8_functions *functions, struct v8_function *newest,
				struct v8_note note, uint64_t script)
{
	const struct v8_script *own = newest ? script_at(functions, script, note) : NULL;
	struct v8_function *each = newest;

	if (newest && !own)
		return if_unmistakable(newest, note.shared);
	for (int i = 0; each && i < MAX_NAMESAKES; each = each->namesake, i++) {
		if (each->script == own) {
			each->shared = note.shared;
			return each;
		}
	}
	return read_function(functions, note, script, newest);
}

static bool is_settled(const struct v8_function *known, uint64_t shared)
{
	return !known || known->shared == shared;
}

struct v8_function *v8_function_of_note(struct v8_functions *functions, struct v8_note note)
{
	struct key key = key_of(note);
	struct v8_function *known;
	uint64_t script;

	if ((recall(functions, key, note.shared, &known) && is_settled(known, note.shared)) ||
	    !read_note(functions->heap, &note, &script))
		return if_unmistakable(known, note.shared);

	struct key now = key_of(note);
	return memcmp(&now, &key, sizeof(key)) == 0 ? meet(functions, known, note, script)
						    : if_unmistakable(known, note.shared);
}

struct v8_function *v8_function_at(struct v8_functions *functions, uint64_t shared, pid_t tid)
{
	struct v8_note note = { shared, .tid = tid };
	struct v8_function *known = NULL;
	uint64_t script;

	if (!read_note(functions->heap, &note, &script) ||
	    (recall(functions, key_of(note), shared, &known) && is_settled(known, shared)))
		return known;
	return meet(functions, known, note, script);
}

uint32_t v8_function_line_in_bytecode(struct v8_heap *heap, struct v8_function *function,
				      uint64_t bytecode, uint64_t offset)
{
	const struct v8_layout *layout = &heap->layout;

	if (bytecode != function->bytecode) {
		heap->reader.failed = false;
		if (v8_type_of(heap, bytecode) != layout->bytecode_type)
			return 0;
		if (!function->positions.count)
			function->positions = v8_positions_of_bytecode(heap, bytecode);
		function->bytecode = bytecode;
	}

	/* The offset counts from the pointer to the object. */
	const struct v8_position *found =
		v8_positions_find(function->positions, offset + 1 - layout->bytecode_start);
	return found ? v8_function_line(function, found->position) : 0;
}
