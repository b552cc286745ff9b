/*
 * Sends what lies past the copy of a deep stack, page by page, ahead of the sample's record. That
 * needs no room in the builders, of which each CPU has one. It takes only room that the ring can
 * spare, so a host that is short of it has stacks cut, and loses no samples for them.
 */
#pragma once

#include "bpf/samplers/ring.h"
#include "bpf/stack_copy.h"

#define DEEP_STEPS_PER_CALL 32
#define DEEP_CALLS ((MAX_DEEP_STACK_BYTES / COPY_STEP_BYTES + MAX_HOLES) / DEEP_STEPS_PER_CALL)

/* By pid. The loader sets it for a process whose stacks are cut, though their top is not known. */
volatile __u32 deep_until_ticks[DEEP_PROCESS_SLOTS] = {};

/* Returns whether to go on. */
VERIFIED_ONCE int deep_step(void)
{
	struct record_builder *builder = own_builder();
	void *ring = own_sample_ring();

	if (!builder || !ring || builder->rest.start >= builder->rest.end ||
	    !builder->rest.holes_left || !builder->bytes_left ||
	    bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.deep_ring_bytes)
		return false;

	struct stack_page_record *page = bpf_ringbuf_reserve(ring, sizeof(*page), 0);
	if (!page)
		return false;

	__u64 address = builder->rest.start, size = builder->rest.end - address;
	if (size > COPY_STEP_BYTES)
		size = COPY_STEP_BYTES;
	builder->rest.start += size;
	builder->record.ends_in_hole = !read_user(page->bytes, size, address);
	if (builder->record.ends_in_hole) {
		builder->rest.holes_left--;
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
		return true;
	}
	page->marker = STACK_PAGE_MARKER;
	page->cpu = builder->record.cpu;
	page->is_first = !builder->record.has_stack_pages;
	page->section = (struct section){ SECTION_MEMORY, sizeof(address) + size };
	page->address = address;
	builder->record.has_stack_pages = true;
	builder->bytes_left -= COPY_STEP_BYTES;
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

static __always_inline void add_deep_stack(struct record_builder *builder)
{
	struct stack_rest *rest = &builder->rest;

	if (!settings.deep_ring_bytes || !rest->end ||
	    (!rest->ends_at_top &&
	     bpf_ktime_get_ns() >> CODE_WATCH_TICK_BITS >=
		     deep_until_ticks[builder->record.pid % DEEP_PROCESS_SLOTS]))
		return;

	rest->start -= rest->start % COPY_STEP_BYTES;
	builder->bytes_left = MAX_DEEP_STACK_BYTES;
	for (int i = 0; i < DEEP_CALLS && deep_steps(); i++)
		;
	if (rest->ends_at_top && rest->start >= rest->end)
		builder->record.capped = builder->record.may_be_fiber = false;
}
