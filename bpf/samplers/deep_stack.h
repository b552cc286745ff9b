/*
 * Sends what lies past the copy of a deep stack, page by page, ahead of the sample's record. That
 * needs no room in the builders, of which each CPU has one. It takes only room that the ring can
 * spare, so a host that is short of it has stacks cut, and loses no samples for them.
 */
#pragma once

#include "bpf/samplers/ring.h"
#include "bpf/stack_copy.h"

#define TOP_BYTES (32 * 1024ULL)
#define DEEP_STEPS_PER_CALL 32
#define DEEP_CALLS ((MAX_DEEP_STACK_BYTES / COPY_STEP_BYTES + MAX_HOLES) / DEEP_STEPS_PER_CALL)

/* By pid. The loader sets it for a process whose stacks are cut, though their top is not known. */
volatile __u32 deep_until_ticks[DEEP_PROCESS_SLOTS] = {};

static __always_inline bool is_short_of_room(void *ring)
{
	return settings.deep_ring_bytes &&
	       bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.deep_ring_bytes;
}

/* Returns whether to go on. */
VERIFIED_ONCE int deep_step(void)
{
	struct record_builder *builder = own_builder();
	void *ring = own_sample_ring();

	if (!builder || !ring || builder->address >= builder->end || !builder->holes_left ||
	    !builder->deep_bytes_left || is_short_of_room(ring))
		return false;
	if (skip_gap())
		return true;

	struct stack_page_record *page = bpf_ringbuf_reserve(ring, sizeof(*page), 0);
	if (!page)
		return false;

	__u64 address = builder->address, size = builder->end - address;
	if (size > COPY_STEP_BYTES)
		size = COPY_STEP_BYTES;
	builder->address += size;
	builder->record.ends_in_hole = !read_user(page->bytes, size, address);
	if (builder->record.ends_in_hole) {
		builder->holes_left--;
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
		return true;
	}
	page->marker = STACK_PAGE_MARKER;
	page->cpu = builder->record.cpu;
	page->is_first = !builder->record.has_stack_pages;
	page->section = (struct section){ SECTION_MEMORY, sizeof(address) + size };
	page->address = address;
	builder->record.has_stack_pages = true;
	builder->deep_bytes_left -= COPY_STEP_BYTES;
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return true;
}

VERIFIED_ONCE int deep_steps(void)
{
	for (int i = 0; i < DEEP_STEPS_PER_CALL; i++) {
		if (!deep_step())
			return false;
	}
	return true;
}

/* Returns whether it reached end. */
VERIFIED_ONCE int send_range(__u64 start, __u64 end, __u64 max_holes)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	builder->address = start - start % COPY_STEP_BYTES;
	builder->end = end;
	builder->holes_left = max_holes;
	for (int i = 0; i < DEEP_CALLS && deep_steps(); i++)
		;
	return builder->address >= end;
}

static __always_inline void add_deep_stack(struct record_builder *builder)
{
	const struct stack_rest *rest = &builder->rest;

	if (!settings.deep_ring_bytes || !rest->end)
		return;
	builder->deep_bytes_left = MAX_DEEP_STACK_BYTES;
	if (!rest->ends_at_top) {
		if (bpf_ktime_get_ns() >> CODE_WATCH_TICK_BITS <
		    deep_until_ticks[builder->record.pid % DEEP_PROCESS_SLOTS])
			send_range(rest->start, rest->end, rest->holes_left);
		return;
	}

	/* The top goes first. What does not fit may then be the inside of one huge frame. */
	__u64 top = (rest->end - TOP_BYTES) & ~(COPY_STEP_BYTES - 1ULL);
	if (top < rest->start)
		top = rest->start;
	if (send_range(top, rest->end, MAX_HOLES) &&
	    (top == rest->start || send_range(rest->start, top, rest->holes_left)))
		builder->record.capped = builder->record.may_be_fiber = false;
}
