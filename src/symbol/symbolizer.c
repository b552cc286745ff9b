#include "symbol/symbolizer.h"

#include <errno.h>
#include <limits.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "binary/binary.h"
#include "profile/unshown.h"
#include "symbol/native_name.h"

/* What fits in 7 MiB of table. A full cache is emptied: the hot addresses are soon back. */
#define MAX_CACHED 190000
/* Under a memory limit, a sixteenth of it: an address takes 128 bytes while the table grows. */
#define CACHED_ONE_IN (16 * 128)
#define MAX_CACHED_FRAMES MIB
#define MIN_PREFETCHED 8192 /* fewer stay in the CPU's caches */
#define REPEATED_DEPTHS 128
#define RECENT_FRAMES 8191
#define MAX_GONE_PATH_BYTES MIB

#define GONE_FILE(path_id) (UINT64_C(1) << 63 | (path_id))
#define WHOLE_FUNCTION(symbol_hash) (UINT64_C(1) << 63 | (symbol_hash))

struct place {
	uint64_t file; /* a binary's id and the hash of its path, or GONE_FILE() */
	uint64_t address;
};

/* The frames of one address, outermost first. */
struct naming {
	uint32_t first; /* in the symbolizer's frame_ids */
	uint16_t count;
	bool unnamed;
};

/* A frame that a runtime named lately, which is quicker to compare than to intern. */
struct recent_frame {
	const char *name, *file; /* the profile's copies */
	uint32_t frame_id, line;
	enum frame_kind kind;
};

/* What the last stack had at some depth. Outer frames mostly repeat, and then need no lookup. */
struct repeated_frame {
	struct place place;
	struct naming naming;
};

struct symbolizer {
	struct profile *profile;
	struct source_detail detail;
	struct table cache; /* struct place to struct naming */
	unsigned int doublings; /* of the limits on the cache */
	struct frame_ids frame_ids;
	struct intern gone_paths;
	uint32_t mapping_id; /* these two are of the address in hand */
	uint64_t address;
	struct repeated_frame by_depth[REPEATED_DEPTHS];
	struct recent_frame *recent; /* RECENT_FRAMES of them, or NULL */
};

struct symbolizer *symbolizer_new(struct profile *profile, struct source_detail detail)
{
	struct symbolizer *symbolizer = xzalloc(sizeof(*symbolizer));

	symbolizer->profile = profile;
	symbolizer->cache = TABLE_OF(struct place, struct naming);
	symbolizer->detail = detail;
	return symbolizer;
}

void symbolizer_enlarge(struct symbolizer *symbolizer, unsigned int doublings)
{
	symbolizer->doublings = doublings;
}

static void empty_cache(struct symbolizer *symbolizer)
{
	table_done(&symbolizer->cache);
	memset(symbolizer->by_depth, 0, sizeof(symbolizer->by_depth));
	free(TAKE(symbolizer->recent));
	vector_done(&symbolizer->frame_ids);
	intern_done(&symbolizer->gone_paths);
}

void symbolizer_set_profile(struct symbolizer *symbolizer, struct profile *profile)
{
	empty_cache(symbolizer);
	symbolizer->profile = profile;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	empty_cache(symbolizer);
	free(symbolizer);
}

static void add_frame(struct symbolizer *symbolizer, struct frame frame, struct source_frame source)
{
	if (symbolizer->detail.lines && source.file && source.line) {
		frame.file = source.file;
		frame.line = source.line;
		frame.start_line = source.start_line;
	}
	frame.mapping_id = symbolizer->mapping_id;
	frame.address = symbolizer->address;
	vector_push(&symbolizer->frame_ids, profile_intern_frame(symbolizer->profile, frame));
}

static void add_function(struct symbolizer *symbolizer, enum frame_kind kind, const char *name,
			 struct source_frame source)
{
	add_frame(symbolizer, (struct frame){ .name = name, .kind = kind }, source);
}

static void add_place(struct symbolizer *symbolizer, const char *path, uint64_t address,
		      struct source_frame source)
{
	AUTO(free) char *name = native_name_of_place(path, address);

	add_frame(symbolizer, (struct frame){ .name = name, .kind = FRAME_NATIVE, .unnamed = true },
		  source);
}

/* From malloc(), or NULL. */
static char *name_of(const char *symbol, bool is_go)
{
	if (!symbol || !symbol[0])
		return NULL;
	return is_go ? native_name_of_go_symbol(symbol) : native_name_of_symbol(symbol);
}

/* A function is sampled at many addresses, and demangling is slow. False if it has no name. */
static bool add_bare_function(struct symbolizer *symbolizer, const struct code_location *code,
			      const char *symbol, bool is_go)
{
	struct place place = { binary_id(code->binary),
			       WHOLE_FUNCTION(hash_bytes(symbol, strlen(symbol))) };
	const struct naming *cached = table_find(&symbolizer->cache, &place);

	if (cached) {
		uint32_t frame_id = symbolizer->frame_ids.items[cached->first];

		vector_push(&symbolizer->frame_ids, frame_id);
		return true;
	}

	AUTO(free) char *name = name_of(symbol, is_go);
	if (!name)
		return false;
	*(struct naming *)table_insert(&symbolizer->cache, &place, NULL) =
		(struct naming){ .first = (uint32_t)symbolizer->frame_ids.count, .count = 1 };
	add_function(symbolizer, FRAME_NATIVE, name, (struct source_frame){ 0 });
	return true;
}

/* With what Go's compiler needs of a profile. It is cheap, since Go's table is read in place. */
static bool add_go_function(struct symbolizer *symbolizer, const struct code_location *code)
{
	struct source_frame sources[SOURCE_MAX_FRAMES];
	char unshown[PROFILE_MAX_NAME_BYTES + 1];
	size_t count = binary_go_source_at(code->binary, code->elf_vaddr, sources);

	unshown[0] = '\0';
	for (size_t i = count; i-- > 0;) {
		if (!unshown_append(unshown, (struct unshown_call){
						     sources[i].function, sources[i].file,
						     sources[i].line, sources[i].start_line }))
			return false;
	}
	if (!count)
		return false;

	struct frame frame = { sources[count - 1].function, FRAME_NATIVE, .unshown = unshown };

	add_frame(symbolizer, frame, (struct source_frame){ 0 });
	return true;
}

/* Returns whether the outermost has a name. An inlined function without one is left out. */
static bool add_frames_in_binary(struct symbolizer *symbolizer, const struct code_location *code)
{
	READ_SCOPE(reads);
	struct binary_function function = binary_function_at(code->binary, code->elf_vaddr);
	AUTO(free) char *symbol = function.name ? xstrdup(function.name) : NULL;
	struct source_frame sources[SOURCE_MAX_FRAMES], outermost = { 0 };
	size_t count = 0;

	if (symbolizer->detail.inlines || symbolizer->detail.lines)
		count = binary_source_at(code->binary, code->elf_vaddr, sources);
	else if (symbolizer->detail.addresses && function.is_go &&
		 add_go_function(symbolizer, code))
		return true;
	/* After a failed read the caller takes the frames back, so none may be cached. */
	if (!count && symbol && !symbolizer->detail.addresses && !reads.rc &&
	    add_bare_function(symbolizer, code, symbol, function.is_go))
		return true;

	AUTO(free) char *name = name_of(symbol, function.is_go);
	if (count)
		outermost = sources[--count];
	if (!name)
		name = name_of(outermost.function, function.is_go);
	if (name)
		add_function(symbolizer, FRAME_NATIVE, name, outermost);
	else
		add_place(symbolizer, code->path, function.start_vaddr, outermost);

	while (symbolizer->detail.inlines && count--) {
		AUTO(free) char *inlined = name_of(sources[count].function, function.is_go);

		if (inlined)
			add_function(symbolizer, FRAME_INLINED, inlined, sources[count]);
	}
	return name != NULL;
}

static struct place place_of(struct symbolizer *symbolizer, const struct code_location *code)
{
	if (code->kind == CODE_BINARY)
		return (struct place){ binary_id(code->binary) | (uint64_t)(code->path_hash >> 1)
									 << 32,
				       code->elf_vaddr };

	uint32_t path_id =
		intern_add(&symbolizer->gone_paths, code->path, strnlen(code->path, PATH_MAX));
	return (struct place){ GONE_FILE(path_id), code->file_offset };
}

static void note_address(struct symbolizer *symbolizer, const struct code_location *code)
{
	bool has_binary = code->kind == CODE_BINARY;
	const char *build_id = has_binary ? binary_build_id(code->binary) : NULL;
	uint64_t address = has_binary ? code->elf_vaddr : code->file_offset;
	uint64_t start = address - (code->file_offset - code->mapping_file_offset);
	struct profile_mapping mapping = { .path = code->path,
					   .build_id = build_id ? build_id : "",
					   .start = start,
					   .end = start + (code->mapping_end - code->mapping_start),
					   .file_offset = code->mapping_file_offset };

	symbolizer->mapping_id = profile_intern_mapping(symbolizer->profile, mapping);
	symbolizer->address = address;
}

/* Good until the next call. */
static struct naming name_in_file(struct symbolizer *symbolizer, const struct code_location *code,
				  size_t depth)
{
	if (symbolizer->cache.count >=
		    memory_budget_share(CACHED_ONE_IN, MAX_CACHED << symbolizer->doublings) ||
	    symbolizer->frame_ids.count >= MAX_CACHED_FRAMES << symbolizer->doublings ||
	    intern_memory_bytes(&symbolizer->gone_paths) >= MAX_GONE_PATH_BYTES)
		empty_cache(symbolizer);

	struct place place = place_of(symbolizer, code);
	struct repeated_frame *last = &symbolizer->by_depth[depth % REPEATED_DEPTHS];
	if (last->place.file == place.file && last->place.address == place.address)
		return last->naming;

	const struct naming *cached = table_find(&symbolizer->cache, &place);
	if (cached) {
		*last = (struct repeated_frame){ place, *cached };
		return *cached;
	}

	struct naming naming = { .first = (uint32_t)symbolizer->frame_ids.count, .unnamed = true };
	bool is_final = true;

	if (symbolizer->detail.addresses)
		note_address(symbolizer, code);
	if (code->kind == CODE_BINARY) {
		LOCK_SCOPE(binary_names_lock(code->binary));
		READ_SCOPE(reads);

		naming.unnamed = !add_frames_in_binary(symbolizer, code);
		is_final = !reads.rc;
	} else {
		add_place(symbolizer, code->path, code->file_offset, (struct source_frame){ 0 });
	}
	naming.count = (uint16_t)(symbolizer->frame_ids.count - naming.first);
	if (is_final)
		*(struct naming *)table_insert(&symbolizer->cache, &place, NULL) = naming;
	else
		symbolizer->frame_ids.count = naming.first;
	return naming;
}

static bool is_same_frame(const struct recent_frame *recent, const struct frame *frame)
{
	if (!recent->name || recent->kind != frame->kind || recent->line != frame->line ||
	    strcmp(recent->name, frame->name) != 0)
		return false;
	return recent->file && frame->file ? strcmp(recent->file, frame->file) == 0
					   : recent->file == frame->file;
}

static uint32_t intern_jit_frame(struct symbolizer *symbolizer, const struct user_frame *frame)
{
	struct frame jit = { .name = frame->name, .kind = frame->kind };

	if (symbolizer->detail.lines && frame->file && frame->line) {
		jit.file = frame->file;
		jit.line = frame->line;
	} else if (frame->shows_file || frame_kind_has(jit.kind, FRAME_SHOWS_FILE)) {
		jit.file = frame->file;
	}
	if (!symbolizer->recent)
		symbolizer->recent = xzalloc(RECENT_FRAMES * sizeof(*symbolizer->recent));

	struct recent_frame *recent =
		&symbolizer->recent[(hash_bytes(jit.name, strlen(jit.name)) + jit.kind + jit.line) %
				    RECENT_FRAMES];
	if (!is_same_frame(recent, &jit)) {
		uint32_t frame_id = profile_intern_frame(symbolizer->profile, jit);
		struct frame kept = profile_frame(symbolizer->profile, frame_id);

		*recent =
			(struct recent_frame){ kept.name, kept.file, frame_id, jit.line, jit.kind };
	}
	return recent->frame_id;
}

/* Returns whether it has a name. */
static bool append_frame(struct symbolizer *symbolizer, const struct user_frame *frame,
			 struct frame_ids *stack)
{
	if (frame->name && (!frame->is_vague || frame->code.kind != CODE_BINARY ||
			    name_in_file(symbolizer, &frame->code, stack->count).unnamed)) {
		vector_push(stack, intern_jit_frame(symbolizer, frame));
		return true;
	}
	if (frame->code.kind != CODE_BINARY && frame->code.kind != CODE_FILE_GONE) {
		vector_push(stack, profile_marker(symbolizer->profile, MARKER_UNKNOWN));
		return false;
	}

	struct naming naming = name_in_file(symbolizer, &frame->code, stack->count);

	for (size_t i = 0; i < naming.count; i++)
		vector_push(stack, symbolizer->frame_ids.items[naming.first + i]);
	return !naming.unnamed;
}

static void prefetch_names(struct symbolizer *symbolizer, const struct user_frame *frames,
			   size_t count)
{
	for (size_t i = count; i-- > 0;) {
		if (frames[i].name || frames[i].code.kind != CODE_BINARY)
			continue;

		struct place place = place_of(symbolizer, &frames[i].code);
		table_prefetch(&symbolizer->cache, &place);
	}
}

struct naming_outcome symbolizer_append_user(struct symbolizer *symbolizer,
					     const struct user_frame *frames, size_t count,
					     struct frame_ids *stack)
{
	bool all_named = true;

	READ_SCOPE(reads);
	if (symbolizer->cache.count >= MIN_PREFETCHED)
		prefetch_names(symbolizer, frames, count);
	for (size_t i = count; i-- > 0;)
		all_named &= append_frame(symbolizer, &frames[i], stack);
	return (struct naming_outcome){ all_named, reads.rc == -ENOMEM };
}
