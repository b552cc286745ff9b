/*
 * A thread of a Go program has several stacks: the goroutine's, the scheduler's (g0), on which C
 * code runs too, and one for signals. The runtime's own structures say where they are. They are
 * believed only if they point at one another, and the fields used have not moved since Go 1.18.
 */
#pragma once

#include "bpf/stack_copy.h"

/* m.curg has moved a little between versions. */
#define GO_M_FIRST_CURG_OFFSET 176
#define GO_M_CURG_PLACES 4
/* On x86 without cgo, the thread pointer points into struct m. */
#define GO_M_TLS_REACH 256
#define GO_VDSO_RECORDS 3

static __always_inline bool go_read_g(__u64 address, struct go_g *g)
{
	/* A read that faults is costly, and in other programs the address is any number. */
	return address >= COPY_STEP_BYTES && address % sizeof(__u64) == 0 &&
	       read_user(g, sizeof(*g), address) && g->stack_low < g->stack_high && g->m;
}

static __always_inline bool go_stack_holds(const struct go_g *g, __u64 sp)
{
	return sp >= g->stack_low && sp < g->stack_high;
}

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

/* Returns false, having added nothing, unless this is a thread of a Go program. */
VERIFIED_ONCE int add_go_stacks(__u64 sp, __u64 fp, __u64 g_register)
{
	struct record_builder *builder = own_builder();
	if (!builder || builder->record.is_32_bit)
		return false;

	struct go_g *g0 = &builder->g0, *goroutine = &builder->goroutine;
	__u64 tls = thread_tls();
	__u64 running = tls ? read_user_word(tls + GO_G_OFFSET_IN_TLS) : 0;
	bool is_in_tls = go_read_g(running, goroutine);
	if (!is_in_tls) {
		running = g_register;
		if (!go_read_g(running, goroutine))
			return false;
	}
	bool on_own_stack = go_stack_holds(goroutine, sp);

	__u64 m = goroutine->m, g0_address = read_user_word(m);
	if (!go_read_g(g0_address, g0) || g0->m != m)
		return false;

	/* A thread that C code starts inherits the register from the thread that started it. */
	if (!is_in_tls && tls && !on_own_stack && !go_stack_holds(g0, sp))
		return false;

	__u64 goroutine_address = go_find_goroutine(m, goroutine);
	bool has_cgo = is_in_tls && tls - m > GO_M_TLS_REACH;
	bool whole;

	builder->bytes_left = settings.stack_bytes + RED_ZONE_BYTES;
	if (goroutine_address && go_stack_holds(goroutine, sp)) {
		whole = copy_range(sp, goroutine->stack_high, MAX_HOLES);
	} else {
		whole = !has_cgo && go_stack_holds(g0, sp)
				? copy_range(sp, g0->stack_high, MAX_HOLES)
				: copy_stacks(sp);
		if (goroutine_address && running != goroutine_address &&
		    go_stack_holds(goroutine, goroutine->saved_sp)) {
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
