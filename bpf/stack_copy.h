/* Copies the part of a user stack that is in use, for user space to unwind. See environment.h. */
#pragma once

#include "bpf/record_builder.h"

/* A top further above sp than this belongs to some other stack. */
#define MAX_STACK_SPAN (64ULL << 20)
#define USUAL_THREAD_STACK (8ULL << 20)

/* A page that was never touched costs a fault to find out, so their number is bounded. */
#define MAX_HOLES 512
#define MAX_HOLES_IN_DOUBT 16

#define CUT_STACK_BYTES 4096

#define COPY_STEPS_PER_CALL 32
#define COPY_CALLS 19 /* enough for the largest copy and MAX_HOLES */
#define WALK_STEPS_PER_CALL 64
#define WALK_CALLS 128
#define SCAN_STEPS_PER_CALL 64
#define SCAN_CALLS 16 /* 16 KiB, more than the largest saved vector state */

/* Moves builder->address past the inside of a large frame, if it is in one. Returns whether it was.
 */
VERIFIED_ONCE int skip_gap(void)
{
	struct record_builder *builder = own_builder();
	const struct thread_gaps *known = builder ? thread_stack_gaps(builder->record.tid) : NULL;

	for (int i = 0; known && i < THREAD_GAPS; i++) {
		const struct thread_gap *gap = &known->gaps[i];

		if (builder->address - gap->start >= gap->end - gap->start)
			continue;
		if (gap->slot && read_user_word(gap->slot) != gap->return_address)
			return false;
		builder->address = gap->end;
		builder->record.has_gaps = true;
		return true;
	}
	return false;
}

/* The functions that make a step, or a run of them, return whether to go on. */

VERIFIED_ONCE int copy_step(void)
{
	struct record_builder *builder = own_builder();
	if (!builder || builder->address >= builder->end || !builder->bytes_left ||
	    !builder->holes_left)
		return false;

	if (builder->address - builder->skipped_start < builder->skipped_bytes) {
		builder->address = builder->skipped_start + builder->skipped_bytes;
		return true;
	}
	if (builder->end - builder->address > settings.stack_bytes && skip_gap())
		return true;

	__u64 size = COPY_STEP_BYTES - builder->address % COPY_STEP_BYTES;
	if (size > builder->end - builder->address)
		size = builder->end - builder->address;
	if (size > builder->bytes_left)
		size = builder->bytes_left;

	builder->record.ends_in_hole = !add_user_memory(builder->address, size);
	if (builder->record.ends_in_hole)
		builder->holes_left--;
	else
		builder->bytes_left -= size;
	builder->address += size;
	return true;
}

VERIFIED_ONCE int copy_steps(void)
{
	for (int i = 0; i < COPY_STEPS_PER_CALL; i++) {
		if (!copy_step())
			return false;
	}
	return true;
}

/* Returns whether it reached end. */
VERIFIED_ONCE int copy_range(__u64 sp, __u64 end, __u64 max_holes)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	builder->address = (sp - RED_ZONE_BYTES) & ~7ULL;
	builder->end = (end + 7) & ~7ULL;
	builder->holes_left = max_holes;
	builder->copied_start = builder->address;
	/* A cut stack is better than a lost sample, so the ring's last room is shared among many.
	 */
	if (builder->is_short_of_room && max_holes == MAX_HOLES &&
	    builder->bytes_left > CUT_STACK_BYTES)
		builder->bytes_left = CUT_STACK_BYTES;
	for (int i = 0; i < COPY_CALLS && copy_steps(); i++)
		;
	builder->copied_end = builder->address;
	if (builder->address < builder->end && !builder->rest.end &&
	    (builder->holes_left || max_holes == MAX_HOLES))
		builder->rest = (struct stack_rest){ builder->address, builder->end,
						     builder->holes_left, max_holes == MAX_HOLES };
	return builder->address >= builder->end;
}

/* Returns whether it reached the top of the stack. */
VERIFIED_ONCE int copy_stack(__u64 sp)
{
	struct record_builder *builder = own_builder();
	__u64 to_main_top = thread_main_stack_top() - sp;
	/* The C libraries put a thread's control block just above its stack. */
	__u64 to_thread_top = thread_tls() - sp;

	if (!builder)
		return false;
	if (sp - builder->known_low < builder->known_high - builder->known_low)
		return copy_range(sp, builder->known_high, MAX_HOLES);
	if (to_main_top < MAX_STACK_SPAN && to_main_top <= to_thread_top)
		return copy_range(sp, sp + to_main_top, MAX_HOLES);

	/* It could still be a fiber's stack, with other mappings in between. */
	if (to_thread_top < USUAL_THREAD_STACK && !thread_is_main()) {
		bool is_whole = copy_range(sp, sp + to_thread_top, MAX_HOLES);

		builder->record.may_be_fiber |= !is_whole;
		return is_whole;
	}

	builder->record.may_be_fiber = true;
	return copy_range(sp,
			  sp + (to_thread_top < MAX_STACK_SPAN ? to_thread_top : MAX_STACK_SPAN),
			  MAX_HOLES_IN_DOUBT);
}

/* Looks downwards from builder->address for the stack_t in a signal frame, and stops on it. */
VERIFIED_ONCE int scan_steps(__u64 base, __u64 size)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	for (int i = 0; i < SCAN_STEPS_PER_CALL; i++) {
		__u64 stack[3]; /* ss_sp, ss_flags, ss_size */

		builder->address -= 16;
		read_user(stack, sizeof(stack), builder->address);
		if (stack[0] == base && stack[2] == size)
			return false;
	}
	return true;
}

/* On an alternate signal stack, copies it and then the stack that the signal interrupted. */
VERIFIED_ONCE int copy_stacks(__u64 sp)
{
	struct record_builder *builder = own_builder();
	__u64 base = thread_signal_stack(), size = thread_signal_stack_bytes();

	if (!builder || sp - base >= size)
		return copy_stack(sp);
	if (!copy_range(sp, base + size, MAX_HOLES))
		return false;

	builder->address = (base + size) & ~15ULL;
	for (int i = 0; i < SCAN_CALLS && builder->address > sp; i++) {
		__u64 interrupted_sp;

		if (scan_steps(base, size))
			continue;
		return read_user(&interrupted_sp, sizeof(interrupted_sp),
				 builder->address + SIGNAL_STACK_TO_SP) &&
		       copy_stack(interrupted_sp);
	}
	return false;
}

VERIFIED_ONCE int walk_step(void)
{
	struct record_builder *builder = own_builder();
	if (!builder || !builder->records_left)
		return false;

	__u64 fp = builder->address, next = 0;
	__u64 word = builder->record.is_32_bit ? 4 : 8;
	if (!fp || fp & (word - 1) || !read_user(&next, word, fp))
		return false;

	if (fp < builder->copied_start || fp + 2 * word > builder->copied_end) {
		if (!add_user_memory(fp, 2 * word))
			return false;
		builder->records_left--;
	}

	/* A chain goes down only where it changes stacks, so this ends one that loops. */
	if (next <= fp && builder->descents_left-- == 0)
		return false;
	builder->address = next;
	return true;
}

VERIFIED_ONCE int walk_steps(void)
{
	for (int i = 0; i < WALK_STEPS_PER_CALL; i++) {
		if (!walk_step())
			return false;
	}
	return true;
}

/* Adds the records of the frame-pointer chain that lie outside the copy. */
static __always_inline void add_frame_records(struct record_builder *builder, __u64 fp)
{
	builder->address = fp;
	builder->records_left = MAX_FRAME_RECORDS;
	builder->descents_left = 2;
	for (int i = 0; i < WALK_CALLS && walk_steps(); i++)
		;
}

static __always_inline void add_stack_copy(struct record_builder *builder, __u64 sp, __u64 fp)
{
	builder->known_low = builder->known_high = 0;
	builder->bytes_left = settings.stack_bytes + RED_ZONE_BYTES;
	builder->record.capped = !copy_stacks(sp);
	if (builder->record.capped)
		add_frame_records(builder, fp);
}
