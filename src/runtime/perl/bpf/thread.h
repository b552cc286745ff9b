/* Finds the interpreter that a thread runs, and the top of its contexts. */
#pragma once

#include "bpf/script/tls.h"
#include "runtime/perl/layout.h"

/* glibc's struct pthread has the values of 32 keys, and then a pointer to those. */
#define PERL_FIRST_KEYS 32
#define PERL_KEY_BYTES 16ULL /* a serial number, and the value */
#define PERL_X86_KEYS_OFFSET 0x310
/* On arm64 it lies below the thread pointer, and its size differs between versions. */
#define PERL_ARM64_NEAREST_KEYS 1504
#define PERL_ARM64_KEYS_PLACES 48

SCRIPT_WALKER(perl, layout, {
	__u64 base; /* of the layout's places: the interpreter, or the file's bias */
	__u64 contexts, outer_stack, is_sort; /* of the stack in hand */
	__s64 index, top_call; /* of the next context; of the innermost that is a finished call */
	__u64 context; /* the address of the one in hand */
	__u64 statement; /* that the next frame is at; 0 if that is not certain */
	__u64 outermost_statement; /* of those passed */
	__u64 is_at_top;
	__u64 name, package, file; /* the texts of the code in hand; the first two are HEKs */
	__u64 text_hash, text_bytes, stated_bytes; /* of the one that is being scanned */
});

/* Opens it, and gives its body, if it is a value of that type. */
static __always_inline __u64 perl_body(struct script_walker *script, __u64 value, __u8 type)
{
	return script_open_object(script, value) &&
			       (__u8)script_field(script, PERL_SV_FLAGS) == type
		       ? script_field(script, PERL_SV_BODY)
		       : 0;
}

static __always_inline bool perl_open_stack(struct perl_walker *walker, __u64 stack)
{
	struct script_walker *script = &walker->script;

	if (!script_open_object(script, stack))
		return false;
	walker->contexts = script_field(script, PERL_STACK_CONTEXTS);
	walker->outer_stack = script_field(script, PERL_STACK_OUTER);
	walker->index = (__s32)script_field(script, PERL_STACK_TOP);
	walker->top_call = (__s32)script_field(script, PERL_STACK_TOP_CALL);
	walker->is_sort = (__u32)script_field(script, PERL_STACK_TYPE) == PERL_STACK_IS_SORT;
	return true;
}

/* Returns whether that is an interpreter. */
VERIFIED_ONCE int perl_try_base(__u64 base)
{
	struct perl_walker *walker = perl_walker();
	if (!walker || !perl_open_stack(walker, read_user_word(base + walker->layout.stack)))
		return false;

	struct script_walker *script = &walker->script;
	walker->base = base;
	return perl_body(script, script_field(script, PERL_STACK_VALUES), PERL_TYPE_ARRAY) != 0;
}

/* The distance from the thread pointer to the values of the first keys, or 0. */
VERIFIED_ONCE int perl_find_keys(__u64 thread_pointer)
{
	for (int i = 0; i < (HAS_LINK_REGISTER ? PERL_ARM64_KEYS_PLACES : 1); i++) {
		int offset = HAS_LINK_REGISTER ? -PERL_ARM64_NEAREST_KEYS - 16 * i
					       : PERL_X86_KEYS_OFFSET;
		__u64 keys = thread_pointer + offset;

		if (read_user_word(keys + PERL_FIRST_KEYS * PERL_KEY_BYTES) == keys)
			return offset;
	}
	return 0;
}

/* Before 5.36 only a pthread key leads to it. */
static __always_inline __u64 perl_own_interpreter(const struct perl_walker *walker, __u64 bias)
{
	const struct perl_layout *layout = &walker->layout;
	__u64 thread_pointer = walker->script.thread_pointer;

	if (layout->tls.bytes)
		return read_user_word(script_tls_block(&walker->script, &layout->tls, bias) +
				      layout->own_interpreter);

	__u32 key = (__u32)read_user_word(bias + layout->thread_key_vaddr);
	int offset = key < PERL_FIRST_KEYS ? perl_find_keys(thread_pointer) : 0;
	return offset ? read_user_word(thread_pointer + offset + key * PERL_KEY_BYTES + 8) : 0;
}

static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct perl_walker *walker = (struct perl_walker *)script;
	const struct perl_layout *layout = &walker->layout;
	__u64 base = bias;

	if (layout->thread_key_vaddr) {
		base = perl_own_interpreter(walker, bias);
		/* After an exec on arm64, the thread pointer is not known for a while. */
		if (!base && thread_is_main())
			base = read_user_word(bias + layout->first_interpreter_vaddr);
	}
	script->version = layout->version;
	script->is_found = perl_try_base(base);
}
