/*
 * Finds the interpreter of a thread that stands still, and has its runtime add the frames. A
 * runtime's walk includes this last, once it has defined:
 *
 *   runtime_find_thread(walker, bias)  tries the file whose layout the walker has. It sets is_found
 *                                      if the file is the interpreter, and the version
 *   runtime_add_frames(walker)         walks; it sets the outcome unless the stack is whole
 *
 * Both are inlined, the first at the sixth of the eight levels of calls that 5.10 allows.
 */
#pragma once

#include "bpf/script/frames.h"
#include "bpf/stack_copy.h"

#define SCRIPT_LINKS_PER_CALL 16
#define SCRIPT_LINK_CALLS 16
#define R_DEBUG_MAP_OFFSET 8

/* Returns whether it is the interpreter. */
VERIFIED_ONCE int script_search_file(__u64 shape, __u64 variant, __u64 bias)
{
	struct script_walker *walker = script_walker();
	const struct script_file *file = script_known_file(shape, variant);
	if (!walker || !file || file->sampler != walker->sampler)
		return false;

	/* Callers would not set an argument that a runtime leaves unused, and the verifier minds.
	 */
	barrier_var(bias);
	walker->layout = file->layout;
	runtime_find_thread(walker, bias);
	return walker->is_found != 0;
}

/* Returns whether to go on. */
VERIFIED_ONCE int script_search_link(void)
{
	struct script_walker *walker = script_walker();
	struct {
		__u64 bias, name, dynamic, next;
	} link; /* the start of struct link_map, in glibc and in musl */

	if (!walker || !walker->link || !read_user(&link, sizeof(link), walker->link))
		return false;
	walker->link = link.next;

	__u64 shape = link.dynamic - link.bias;
	for (int i = 0; i < SCRIPT_VARIANTS && script_known_file(shape, i); i++) {
		if (script_search_file(shape, i, link.bias))
			return false;
	}
	return true;
}

VERIFIED_ONCE int script_search_links(void)
{
	for (int i = 0; i < SCRIPT_LINKS_PER_CALL; i++) {
		if (!script_search_link())
			return false;
	}
	return true;
}

/* Returns whether another variant is worth a try. */
VERIFIED_ONCE int script_search_program(__u64 shape, __u64 variant, __u64 start_code)
{
	struct script_walker *walker = script_walker();
	const struct script_file *file = script_known_file(shape, variant);
	if (!walker || !file)
		return false;
	if (file->sampler != walker->sampler)
		return true;

	__u64 bias = start_code - file->code_vaddr;
	if (!file->debug_vaddr)
		return !script_search_file(shape, variant, bias);

	__u64 debug = read_user_word(bias + file->debug_vaddr);
	walker->link = debug ? read_user_word(debug + R_DEBUG_MAP_OFFSET) : 0;
	for (int i = 0; i < SCRIPT_LINK_CALLS && script_search_links(); i++)
		;
	return !walker->is_found;
}

/* sampler is this runtime's number, and shape that of the executable. Set the registers first. */
static __always_inline void script_find_thread(struct record_builder *builder, __u64 sampler,
					       __u64 shape, __u64 start_code)
{
	struct script_walker *walker = &builder->script;
	const struct sample_record *record = &builder->record;
	__u64 sp = walker->registers.sp;

	walker->program = script_mix(script_mix(settings.key_seed, record->start_time_ns),
				     (__u64)record->pid << 32 | record->exec_count);
	walker->thread_pointer = thread_tls();
	walker->is_only_thread = thread_is_alone();

	__u64 to_main_top = thread_main_stack_top() - sp,
	      to_thread_top = walker->thread_pointer - sp;
	__u64 to_top = to_main_top < to_thread_top ? to_main_top : to_thread_top;
	walker->stack_bytes = to_top < MAX_STACK_SPAN ? to_top : 0;

	walker->serial++;
	walker->sampler = sampler;
	walker->outcome = RECORD_SCRIPT_WHOLE;
	walker->is_found = walker->depth = walker->in_run = 0;
	walker->windows[0].start = walker->windows[1].start = 0;
	walker->described_bytes = walker->new_code_count = 0;
	for (int i = 0; i < SCRIPT_VARIANTS && script_search_program(shape, i, start_code); i++)
		;
}

VERIFIED_ONCE int script_add_frames(void)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return 0;

	struct script_walker *walker = &builder->script;
	if (walker->is_found && walker->outcome == RECORD_SCRIPT_WHOLE)
		runtime_add_frames(walker);
	if (walker->outcome == RECORD_SCRIPT_WHOLE && !walker->depth)
		return 0;
	builder->record.script_walk = (__u8)walker->outcome;
	builder->record.script_sampler = (__u8)walker->sampler;
	builder->record.script_version = (__u16)walker->version;
	return 0;
}

/* The sampler copies the stack between the two. */
static __always_inline void script_walk(struct record_builder *builder, __u64 sampler, __u64 shape,
					__u64 start_code)
{
	script_find_thread(builder, sampler, shape, start_code);
	script_add_frames();
}

/* Once the record is in a ring. */
VERIFIED_ONCE int script_mark_codes_sent(void)
{
	struct script_walker *walker = script_walker();
	if (!walker)
		return 0;

	for (__u64 i = 0; i < SCRIPT_MAX_NEW_CODES && i < walker->new_code_count; i++)
		*script_sent_slot(walker->new_codes[i]) = walker->new_codes[i];
	return 0;
}
