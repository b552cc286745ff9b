/*
 * Copies the frozen frames of the virtual thread that the current thread is running.
 *
 * When a virtual thread yields, its frames go to chunks on the Java heap. When it goes on, only the
 * innermost come back, and the others as they are returned to. The chunks change at each yield and
 * move at each collection, so they are read at the sample. See variables.h for the notes that go
 * with the copy, and bpf/script/walk.h.
 */
#pragma once

#include "bpf/script/tls.h"
#include "runtime/hotspot/variables.h"

#define HOTSPOT_MAX_CHUNKS 32
#define HOTSPOT_MAX_COPY_STEPS 64
#define HOTSPOT_ENTRY_CONTINUATION 16 /* in a ContinuationEntry */
#define HOTSPOT_RECORD_BYTES 16 /* below a frame's sp: its fp and its pc */
#define HOTSPOT_FORWARDED 3 /* in an object's header */
#define HOTSPOT_OFFSET_MASK 0xffffULL
/* ZGC before it had generations maps the heap several times, and tells by the bits above these. */
#define HOTSPOT_HEAP_BITS 42

SCRIPT_WALKER(hotspot, variables, {
	__u64 bias, entry, continuation;
	__u64 is_narrow, narrow_base, narrow_shift, is_colored, stale_bits;
	__u64 chunk, address, end;
	__u64 is_current; /* the last reference that was followed is known not to be stale */
});

static __always_inline __u64 hotspot_read(const struct hotspot_walker *walker,
					  enum hotspot_variable variable)
{
	__u32 vaddr = walker->variables.vaddrs[variable];

	return vaddr ? read_user_word(walker->bias + vaddr) : 0;
}

static __always_inline __u64 hotspot_field_of(const struct hotspot_walker *walker, __u64 object,
					      enum hotspot_variable field)
{
	return read_user_word(object + (__u32)hotspot_read(walker, field));
}

/* Where a thread keeps its ContinuationEntry: the return barrier starts by loading that. Or 0. */
static __always_inline __u64 hotspot_entry_offset(const struct hotspot_walker *walker)
{
	__u64 key = script_mix(walker->script.program,
			       walker->bias + walker->variables.vaddrs[HOTSPOT_RETURN_BARRIER]);
	__u64 *hint = script_hint_slot(key), known = *hint, offset = 0;

	if ((known ^ key) <= HOTSPOT_OFFSET_MASK)
		return known & HOTSPOT_OFFSET_MASK;

	__u64 code = read_user_word(hotspot_read(walker, HOTSPOT_RETURN_BARRIER));
	if (HAS_LINK_REGISTER && (code & 0xffc003ff) == 0xf9400388) /* ldr x8, [x28, #offset] */
		offset = (code >> 10 & 0xfff) * 8;
	if (!HAS_LINK_REGISTER && (code & 0xffffff) == 0xa78b49) /* mov rsp, [r15 + offset] */
		offset = code >> 24 & HOTSPOT_OFFSET_MASK;
	if (offset)
		*hint = (key & ~HOTSPOT_OFFSET_MASK) | offset;
	return offset;
}

static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct hotspot_walker *walker = (struct hotspot_walker *)script;

	walker->bias = bias;

	__u64 offset = hotspot_entry_offset(walker);
	if (!offset)
		return;

	__u64 thread = read_user_word(script_tls_block(script, &walker->variables.tls, bias) +
				      walker->variables.vaddrs[HOTSPOT_CURRENT_THREAD]);
	walker->entry = thread ? read_user_word(thread + offset) : 0;
	script->is_found = true;
}

/* Sets walker->address to the object that a field refers to, and returns whether there is one. */
VERIFIED_ONCE int hotspot_follow(__u64 field)
{
	struct hotspot_walker *walker = hotspot_walker();
	if (!walker)
		return false;

	__u64 object = field;
	if (walker->is_narrow && (__u32)field)
		object = walker->narrow_base + ((__u64)(__u32)field << (walker->narrow_shift & 7));
	else if (walker->is_narrow)
		object = 0;
	else if (walker->is_colored && HAS_LINK_REGISTER)
		object = field >> 16;
	else if (walker->is_colored) /* the address starts above the one bit of 12 to 15 that is set
				      */
		object = field >> (field & 0x1000   ? 13
				   : field & 0x2000 ? 14
				   : field & 0x4000 ? 15
						    : 16);

	/* Shenandoah leaves the old copy in place until all references have been updated. */
	__u64 header = object ? read_user_word(object) : 0;
	walker->is_current = walker->stale_bits && !(field & walker->stale_bits);
	walker->address = header % 4 == HOTSPOT_FORWARDED ? header & ~7ULL : object;
	return walker->address != 0;
}

/* From walker->address to walker->end. Returns whether to go on. */
VERIFIED_ONCE int hotspot_copy_step(void)
{
	struct hotspot_walker *walker = hotspot_walker();
	struct record_builder *builder = own_builder();
	if (!walker || !builder || walker->address >= walker->end)
		return false;

	__u64 size = COPY_STEP_BYTES - walker->address % COPY_STEP_BYTES;
	if (size > walker->end - walker->address)
		size = walker->end - walker->address;
	if (size > builder->bytes_left)
		size = builder->bytes_left;
	if (!size || !add_user_memory(walker->address, size))
		return false;
	builder->bytes_left -= size;
	walker->address += size;
	return true;
}

static __always_inline void hotspot_note(struct hotspot_walker *walker, __u64 key, __u64 position,
					 __u64 stack_address)
{
	script_add_record(&walker->script, (struct script_frame_record){ key, (__s32)position, 0 });
	script_end_run(&walker->script, stack_address);
}

/* Copies walker->chunk, and moves on to its parent. Returns whether to go on. */
VERIFIED_ONCE int hotspot_copy_chunk(void)
{
	struct hotspot_walker *walker = hotspot_walker();
	if (!walker || !walker->chunk || !script_has_room(&walker->script))
		return false;

	/* Whatever a collector has left at a stale address does not name this continuation. */
	__u64 chunk = walker->chunk;
	if (!walker->is_current &&
	    (!hotspot_follow(hotspot_field_of(walker, chunk, HOTSPOT_OWNER_FIELD)) ||
	     (walker->address ^ walker->continuation) << (64 - HOTSPOT_HEAP_BITS))) {
		walker->script.outcome = RECORD_SCRIPT_FAILED;
		return false;
	}

	__u64 stack = chunk + (__u32)hotspot_read(walker, HOTSPOT_STACK_FIELD);
	__u64 top = (__u32)hotspot_field_of(walker, chunk, HOTSPOT_SP_FIELD);
	__u64 bottom =
		(__u32)(walker->variables.vaddrs[HOTSPOT_BOTTOM_FIELD]
				? hotspot_field_of(walker, chunk, HOTSPOT_BOTTOM_FIELD)
				: hotspot_field_of(walker, chunk, HOTSPOT_SIZE_FIELD) -
					  hotspot_field_of(walker, chunk, HOTSPOT_ARGUMENTS_FIELD));
	if (top < bottom) {
		hotspot_note(walker, stack + 8 * top, 8 * (bottom - top), 0);
		walker->address = stack + 8 * top - HOTSPOT_RECORD_BYTES;
		walker->end = stack + 8 * bottom;
		for (int i = 0; i < HOTSPOT_MAX_COPY_STEPS && hotspot_copy_step(); i++)
			;
		if (walker->address < walker->end) {
			walker->script.outcome = RECORD_SCRIPT_CUT;
			return false;
		}
	}
	hotspot_follow(hotspot_field_of(walker, chunk, HOTSPOT_PARENT_FIELD));
	walker->chunk = walker->address;
	return true;
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct hotspot_walker *walker = (struct hotspot_walker *)script;

	/* The JVM's other threads have something else at that offset. */
	if (walker->entry - script->registers.sp >= script->stack_bytes || !script_has_room(script))
		return;
	hotspot_note(walker, hotspot_read(walker, HOTSPOT_ENTRY_RETURN), 0, walker->entry);
	hotspot_note(walker, hotspot_read(walker, HOTSPOT_RETURN_BARRIER), 0, 0);

	walker->is_narrow = (__u8)hotspot_read(walker, HOTSPOT_HAS_NARROW_OOPS);
	walker->narrow_base = hotspot_read(walker, HOTSPOT_NARROW_BASE);
	walker->narrow_shift = hotspot_read(walker, HOTSPOT_NARROW_SHIFT);
	walker->is_colored = hotspot_read(walker, HOTSPOT_STALE_COLORS);
	walker->stale_bits = walker->is_colored ?: hotspot_read(walker, HOTSPOT_STALE_VIEWS);
	walker->continuation = read_user_word(walker->entry + HOTSPOT_ENTRY_CONTINUATION);
	hotspot_follow(hotspot_field_of(walker, walker->continuation, HOTSPOT_TAIL_FIELD));
	walker->chunk = walker->address;
	for (int i = 0; i < HOTSPOT_MAX_CHUNKS && hotspot_copy_chunk(); i++)
		;
	if (walker->chunk && script->outcome == RECORD_SCRIPT_WHOLE)
		script->outcome = RECORD_SCRIPT_FAILED;
}

#include "bpf/script/walk.h"
