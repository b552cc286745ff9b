/*
 * From an address of code to its function and line, by the tables that BEAM's own stack traces use.
 * That is done at the sample, since a purged module's memory is soon another's. Atoms are never
 * freed, so within one program those of a function's name are a key that cannot mislead.
 */
#pragma once

#include "runtime/beam/bpf/walker.h"

#define BEAM_SEARCH_STEPS 20
#define BEAM_RANGE_BYTES 16
#define BEAM_ATOMS_PER_SEGMENT 1024
#define BEAM_HINT_BITS 20
#define BEAM_HINT_MASK ((1ULL << BEAM_HINT_BITS) - 1)
#define BEAM_LINE_BITS 24 /* a location has the number of its file above these */
#define BEAM_FILE_CHARS (SCRIPT_MAX_FILE_BYTES / 2)

struct beam_span {
	__u64 start, end;
};

struct beam_mfa {
	__u64 module, function, arity;
};

/* Returns whether the table of modules could be read. */
static __always_inline bool beam_open_modules(struct beam_walker *walker)
{
	__u64 index = (__u32)read_user_word(walker->bias + walker->layout.code_index_vaddr);
	__u64 table[2];

	if (index >= BEAM_CODE_INDEXES ||
	    !read_user(table, sizeof(table),
		       walker->bias + walker->layout.ranges_vaddr + index * BEAM_RANGES_BYTES))
		return false;
	walker->modules = table[0];
	walker->module_count = table[1];
	walker->code_start = read_user_word(table[0]);
	walker->code_end = read_user_word(table[0] + table[1] * BEAM_RANGE_BYTES - 8);
	return walker->code_start && walker->code_end;
}

/* The index of the last entry that starts at or before pc, or else 0. */
VERIFIED_ONCE int beam_search(__u64 table, __u64 count, __u64 stride, __u64 pc)
{
	__u64 low = 0;

	for (int i = 0; i < BEAM_SEARCH_STEPS && count > 1; i++) {
		__u64 half = count / 2;
		__u64 is_after = (pc - read_user_word(table + (low + half) * stride)) >> 63;

		/* Without a branch, both sides of which the verifier would follow at each step. */
		barrier_var(is_after);
		low += half & (is_after - 1);
		count -= half;
	}
	return (int)(low & BEAM_HINT_MASK);
}

/* The entry is two words: where it starts, and where it ends. Gives the start, or 0. */
static __always_inline __u64 beam_start_if_holds(__u64 entry, __u64 pc)
{
	struct beam_span span;

	read_user(&span, sizeof(span), entry);
	return span.start <= pc && pc < span.end ? span.start : 0;
}

/*
 * Returns whether a function is there, and sets the walker's module and function; that to 0 if its
 * entry is not in memory. A hint only says which entries to try first.
 */
VERIFIED_ONCE int beam_find_function(__u64 pc)
{
	struct beam_walker *walker = beam_walker();
	if (!walker)
		return false;

	__u64 *hint = script_hint_slot(script_mix(walker->script.program, pc / 16));
	__u64 number = *hint >> BEAM_HINT_BITS & BEAM_HINT_MASK, index = *hint & BEAM_HINT_MASK;
	__u64 module = 0, function = 0;

	if (number < walker->module_count)
		module = beam_start_if_holds(walker->modules + number * BEAM_RANGE_BYTES, pc);
	if (!module) {
		number = beam_search(walker->modules, walker->module_count, BEAM_RANGE_BYTES, pc);
		module = beam_start_if_holds(walker->modules + number * BEAM_RANGE_BYTES, pc);
	}
	walker->function = 0;
	if (!module)
		return !read_user_word(walker->modules + number * BEAM_RANGE_BYTES);

	__u64 functions = module + walker->layout.module_functions, count = read_user_word(module);
	if (index < count)
		function = beam_start_if_holds(functions + 8 * index, pc);
	if (!function) {
		index = beam_search(functions, count, 8, pc);
		function = beam_start_if_holds(functions + 8 * index, pc);
	}
	*hint = number << BEAM_HINT_BITS | index;
	walker->module = module;
	walker->function = function;
	walker->function_index = (__u32)index;
	if (function)
		return true;

	/* A module has other things before its functions, and after them. */
	__u64 first = read_user_word(functions), end = read_user_word(functions + 8 * count);
	return !count || !first || !end || (first <= pc && pc < end);
}

/* In the function that was found last. Sets its line, and gives the term of its file, or 0. */
static __always_inline __u64 beam_find_line(struct beam_walker *walker, __u64 pc)
{
	__u64 table = read_user_word(walker->module + BEAM_MODULE_LINES);
	struct {
		__u64 files, location_bytes, locations, first_item;
	} head;
	struct beam_span items;

	if (!table || !read_user(&head, sizeof(head), table) ||
	    !read_user(&items, sizeof(items),
		       table + BEAM_LINES_FUNCTIONS + 8ULL * walker->function_index) ||
	    items.start >= items.end)
		return 0;

	__u64 item =
		items.start + 8ULL * beam_search(items.start, (items.end - items.start) / 8, 8, pc);
	if (!beam_start_if_holds(item, pc))
		return 0;

	__u64 index = (item - head.first_item) / 8;
	__u32 location = (__u32)head.location_bytes == 2
				 ? (__u16)read_user_word(head.locations + 2 * index)
				 : (__u32)read_user_word(head.locations + 4 * index);

	walker->line = location % (1 << BEAM_LINE_BITS);
	return location ? read_user_word(head.files + 8ULL * (location >> BEAM_LINE_BITS)) : 0;
}

static __always_inline bool beam_add_atom(struct beam_walker *walker, __u64 part, __u64 term)
{
	__u64 index = term >> BEAM_ATOM_BITS, words[3];
	__u64 segments = read_user_word(walker->bias + walker->layout.atom_segments_vaddr);
	__u64 segment = read_user_word(segments + index / BEAM_ATOMS_PER_SEGMENT * 8);
	__u64 atom = read_user_word(segment + index % BEAM_ATOMS_PER_SEGMENT * 8);

	if (!read_user(words, 16, atom + BEAM_ATOM_LENGTH))
		return false;

	__u64 size = (__u16)words[0], text = words[1];
	if (walker->layout.has_binary_atoms) {
		__u64 binary = text & BEAM_POINTER_MASK;

		/* A short one has its size in bits and then its bytes, a long one a pointer. */
		if (text % 4 != BEAM_TAG_BOXED || !read_user(words, sizeof(words), binary))
			return false;
		text = words[1] == 8 * size ? binary + 16 : (words[1] & ~3ULL) + words[2] / 8;
	}
	return script_add_part(&walker->script, part, text, size, 1);
}

/* A file's name is a list of characters. They are sent as 16 bits each. */
VERIFIED_ONCE int beam_add_file(__u64 list)
{
	struct script_walker *script = script_walker();
	__u16 *chars = script ? script_room(script->code_bytes) : NULL;
	__u64 count = 0;

	if (!chars)
		return false;
	for (; count < BEAM_FILE_CHARS && list % 4 == BEAM_TAG_LIST; count++) {
		__u64 cell[2];

		read_user(cell, sizeof(cell), list & BEAM_POINTER_MASK);
		chars[count] = cell[0] >> BEAM_SMALL_BITS >> 16 ? '?' : cell[0] >> BEAM_SMALL_BITS;
		list = cell[1];
	}
	if (list != BEAM_NIL)
		return false;
	script->code.parts[RECORD_PART_FILE] =
		(struct script_part_record){ .size = (__u16)(2 * count), .char_bytes = 2 };
	script->code_bytes += (2 * count + 7) & ~7ULL;
	return true;
}

/* Apart, since clang would spill an index there, whose bounds older verifiers then forget. */
VERIFIED_ONCE int beam_end_code(__u64 pc, __u64 key)
{
	struct script_walker *script = script_walker();

	if (script)
		script_end_code(script, pc, key);
	return script != NULL;
}

/* For the function that was found last. Sets the walker's line, and the key of its code. */
VERIFIED_ONCE int beam_describe(__u64 pc)
{
	struct beam_walker *walker = beam_walker();
	struct beam_mfa mfa;
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	walker->line = 0;
	if (!read_user(&mfa, sizeof(mfa), walker->function + BEAM_FUNCTION_MFA) ||
	    !beam_is_atom(mfa.module) || !beam_is_atom(mfa.function))
		return false;

	__u64 key = script_mix(script_mix(script->program, mfa.module), mfa.function), file = 0;
	key = script_mix(key, (__u8)mfa.arity);
	if (settings.wants_lines) {
		file = beam_find_line(walker, pc);

		/* A later version of the module may have another file's name at that address. */
		__u64 md5 = read_user_word(walker->module + walker->layout.module_functions -
					   BEAM_MODULE_MD5_BEFORE_FUNCTIONS);
		key = script_mix(script_mix(key, file), read_user_word(md5));
	}
	if (script_know_code(script, pc, key))
		return true;

	script_begin_code(script, 0);
	script->code.traits = (__u8)mfa.arity;
	if (!beam_add_atom(walker, RECORD_PART_NAME, mfa.function))
		return false;
	if (file)
		beam_add_file(file);
	if (!beam_add_atom(walker, RECORD_PART_OWNER, mfa.module))
		return false;
	return beam_end_code(pc, key);
}
