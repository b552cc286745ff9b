/*
 * A thread of a Go program has several stacks: the goroutine's, the scheduler's (g0), on which C
 * code runs too, and one for signals. The runtime's own structures say where they are.
 */
#pragma once

#include "bpf/go_thread.h"
#include "bpf/stack_copy.h"

/* m.curg has moved a little between versions. */
#define GO_M_FIRST_CURG_OFFSET 176
#define GO_M_CURG_PLACES 4
/* On x86 without cgo, the thread pointer points into struct m. */
#define GO_M_TLS_REACH 256
#define GO_VDSO_RECORDS 3

/* The address of the goroutine that m is running, or 0. */
static __always_inline __u64 go_find_goroutine(__u64 m, struct go_g *goroutine)
{
	for (int i = 0; i < GO_M_CURG_PLACES; i++) {
		__u64 address = read_user_word(m + GO_M_FIRST_CURG_OFFSET + 8ULL * i);

		if (go_read_g(address, goroutine) && goroutine->m == m)
			return address;
	}
	return 0;
}

/*
 * The vDSO runs on the scheduler's stack while the goroutine is still the running one. Frame
 * records alone do not do on arm64: before 1.21, Go leaves them pointing into the old stack when it
 * moves one.
 */
static __always_inline void go_copy_from_first_record(const struct go_g *goroutine, __u64 fp)
{
	for (int i = 0; i < GO_VDSO_RECORDS && !go_stack_holds(goroutine, fp); i++)
		fp = read_user_word(fp);
	if (go_stack_holds(goroutine, fp))
		copy_range(fp, goroutine->stack_high, MAX_HOLES);
}

/* A C stack is copied up to the thread pointer, and large variables there could take every byte. */
static __always_inline __u64 go_share_of_goroutine(const struct go_g *goroutine)
{
	__u64 bytes = goroutine->stack_high - goroutine->saved_sp + RED_ZONE_BYTES;
	__u64 most = settings.stack_bytes / 4;

	return (bytes < most ? bytes : most) & ~7ULL;
}

/* Returns false, having added nothing, unless this is a thread of a Go program. */
VERIFIED_ONCE int add_go_stacks(__u64 sp, __u64 fp, __u64 g_register)
{
	struct record_builder *builder = own_builder();
	if (!builder || builder->record.is_32_bit)
		return false;

	struct go_g *g0 = &builder->g0, *goroutine = &builder->goroutine;
	__u64 tls = thread_tls();
	__u64 running = go_read_running_g(builder, tls, sp);
	bool is_in_tls = running;
	if (!is_in_tls) {
		running = g_register;
		/* A thread that C code starts inherits the register from the thread that started
		 * it. */
		if (!go_read_gs(builder, running) ||
		    (tls && !go_stack_holds(goroutine, sp) && !go_stack_holds(g0, sp)))
			return false;
	}

	__u64 m = goroutine->m, g0_address = read_user_word(m);
	__u64 goroutine_address = go_find_goroutine(m, goroutine);
	bool has_cgo = is_in_tls && tls - m > GO_M_TLS_REACH;
	bool whole;

	/* A signal may have interrupted the goroutine. */
	builder->known_low = goroutine_address ? goroutine->stack_low : 0;
	builder->known_high = goroutine_address ? goroutine->stack_high : 0;
	builder->bytes_left = settings.stack_bytes + RED_ZONE_BYTES;
	if (goroutine_address && go_stack_holds(goroutine, sp)) {
		whole = copy_range(sp, goroutine->stack_high, MAX_HOLES);
	} else {
		bool has_left_goroutine = goroutine_address && running != goroutine_address &&
					  go_stack_holds(goroutine, goroutine->saved_sp);
		__u64 kept_bytes = has_left_goroutine ? go_share_of_goroutine(goroutine) : 0;

		builder->bytes_left -= kept_bytes;
		whole = !has_cgo && go_stack_holds(g0, sp)
				? copy_range(sp, g0->stack_high, MAX_HOLES)
				: copy_stacks(sp);
		builder->bytes_left += kept_bytes;
		if (has_left_goroutine) {
			add_user_memory(goroutine_address, sizeof(*goroutine));
			whole &= copy_range(goroutine->saved_sp, goroutine->stack_high, MAX_HOLES);
		}
		if (HAS_LINK_REGISTER && running == goroutine_address)
			go_copy_from_first_record(goroutine, fp);
		/* From the vDSO or a handler, only frame pointers lead back. */
		whole &= running == g0_address;
	}
	/* If C has called back into Go, its frames are there. */
	if (has_cgo && !go_stack_holds(g0, sp))
		whole &= copy_stack(g0->saved_sp);
	builder->record.capped = !whole;
	if (!whole)
		add_frame_records(builder, fp);
	return true;
}

static __always_inline void add_stacks(struct record_builder *builder, __u64 sp, __u64 fp,
				       __u64 g_register)
{
	if (!add_go_stacks(sp, fp, g_register))
		add_stack_copy(builder, sp, fp);
}
