/*
 * Finds the g that a thread is running. Go keeps it in a thread-local variable, whose distance
 * from the thread pointer is the usual one only if the program has no others. With C's beside it,
 * or in a library, the linker and the loader choose the place, and no symbol need tell it.
 *
 * So the place is searched for, once in each process: it is the word nearest to the thread pointer
 * that leads to this very thread's g. The runtime's structures are believed only if they point at
 * one another, and the fields used have not moved since Go 1.18, except where it says so.
 */
#pragma once

#include "bpf/record_builder.h"

/* m.gsignal has moved a little between versions. */
#define GO_M_FIRST_GSIGNAL_OFFSET 64
#define GO_M_GSIGNAL_PLACES 3

/* Static thread-local storage lies below the thread pointer on x86, and above it on arm64. */
#define GO_TLS_DIRECTION (GO_G_OFFSET_IN_TLS < 0 ? -1LL : 1LL)
#define GO_SEARCH_WORDS 64
#define GO_SEARCH_STEP_BYTES (GO_SEARCH_WORDS * sizeof(__u64))
#define GO_SEARCH_STEPS_PER_CALL 64
#define GO_SEARCH_CALLS 64
#define GO_SEARCH_BYTES (GO_SEARCH_CALLS * GO_SEARCH_STEPS_PER_CALL * GO_SEARCH_STEP_BYTES)
#define GO_SEARCH_POINTERS 1024
/* A thread in which nothing is found is searched ever more seldom, down to this. */
#define GO_LONGEST_SEARCH_PAUSE 256 /* samples */

#define GO_LOWEST_ADDRESS (1ULL << 16)
#define GO_ADDRESS_BITS 48

static __always_inline bool go_may_be_g(__u64 address)
{
	return address >= GO_LOWEST_ADDRESS && !(address & (~0ULL << GO_ADDRESS_BITS | 7));
}

static __always_inline bool go_read_g(__u64 address, struct go_g *g)
{
	/* A read that faults is costly, and in other programs the address is any number. */
	return go_may_be_g(address) && read_user(g, sizeof(*g), address) &&
	       g->stack_low < g->stack_high && go_may_be_g(g->m);
}

static __always_inline bool go_stack_holds(const struct go_g *g, __u64 sp)
{
	return sp >= g->stack_low && sp < g->stack_high;
}

/* Reads the g at address into builder->goroutine, and the g0 of its thread into builder->g0. */
static __always_inline bool go_read_gs(struct record_builder *builder, __u64 address)
{
	return go_read_g(address, &builder->goroutine) &&
	       go_read_g(read_user_word(builder->goroutine.m), &builder->g0) &&
	       builder->g0.m == builder->goroutine.m;
}

/* Whether address is that of a g of this thread. Overwrites the builder's two. */
VERIFIED_ONCE int go_is_own_g(__u64 address, __u64 sp)
{
	struct record_builder *builder = own_builder();
	if (!builder || !go_read_gs(builder, address))
		return false;

	struct go_g *g = &builder->g0;
	__u64 m = builder->goroutine.m;
	if (go_stack_holds(&builder->goroutine, sp) || go_stack_holds(g, sp))
		return true;

	/* Go only estimates the stack of a thread that C has started. */
	for (int i = 0; i < GO_M_GSIGNAL_PLACES; i++) {
		if (go_read_g(read_user_word(m + GO_M_FIRST_GSIGNAL_OFFSET + 8ULL * i), g) &&
		    g->m == m)
			return g->stack_low == thread_signal_stack();
	}
	return false;
}

/*
 * The search is at builder->address, and may follow builder->records_left more pointers. It leaves
 * the address of the word that it has found in builder->end. These return whether to go on.
 */
VERIFIED_ONCE int go_search_word(__u64 word, __u64 index, __u64 sp)
{
	struct record_builder *builder = own_builder();
	if (!builder || !builder->records_left--)
		return false;
	if (go_is_own_g(word, sp))
		builder->end = builder->address + index * sizeof(word);
	return !builder->end;
}

VERIFIED_ONCE int go_search_step(__u64 tls, __u64 sp)
{
	struct record_builder *builder = own_builder();
	__u64 *words = builder ? (__u64 *)next_section(builder) : NULL;
	if (!words || (__s64)(builder->address - tls) * GO_TLS_DIRECTION > (__s64)GO_SEARCH_BYTES)
		return false;

	/* A page that was never touched costs a fault, so the rest of it is passed over. */
	if (!read_user(words, GO_SEARCH_STEP_BYTES, builder->address)) {
		builder->address = (builder->address & -(__u64)COPY_STEP_BYTES) +
				   (GO_TLS_DIRECTION > 0 ? COPY_STEP_BYTES : -GO_SEARCH_STEP_BYTES);
		return true;
	}
	for (__u64 i = 0; i < GO_SEARCH_WORDS; i++) {
		__u64 index = GO_TLS_DIRECTION > 0 ? i : GO_SEARCH_WORDS - 1 - i;

		if (go_may_be_g(words[index]) && !go_search_word(words[index], index, sp))
			return false;
	}
	/* The thread's stack lies beyond its variables. */
	if (sp - builder->address < GO_SEARCH_STEP_BYTES)
		return false;
	builder->address += GO_TLS_DIRECTION * GO_SEARCH_STEP_BYTES;
	return true;
}

VERIFIED_ONCE int go_search_steps(__u64 tls, __u64 sp)
{
	for (int i = 0; i < GO_SEARCH_STEPS_PER_CALL; i++) {
		if (!go_search_step(tls, sp))
			return false;
	}
	return true;
}

/* The address of the variable, or 0. */
static __always_inline __u64 go_search(struct record_builder *builder, __u64 tls, __u64 sp)
{
	builder->address = (tls + GO_G_OFFSET_IN_TLS) & -GO_SEARCH_STEP_BYTES;
	builder->end = 0;
	builder->records_left = GO_SEARCH_POINTERS;
	for (int i = 0; i < GO_SEARCH_CALLS && go_search_steps(tls, sp); i++)
		;
	return builder->end;
}

/* A hint has the upper half of its key, which tells it from others in the slot, and a value. */
static __always_inline __u32 go_hint(__u64 key)
{
	__u64 hint = *script_hint_slot(key);

	return hint >> 32 == key >> 32 ? (__u32)hint : 0;
}

static __always_inline void go_set_hint(__u64 key, __u32 value)
{
	*script_hint_slot(key) = key >> 32 << 32 | value;
}

/* The variable's offset from the thread pointer, or 0 if this thread has no g. */
VERIFIED_ONCE int go_find_variable(__u64 tls, __u64 sp)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return 0;

	__u64 program = script_mix(script_mix(builder->record.start_time_ns, builder->record.pid),
				   builder->record.exec_count);
	__s32 offset = (__s32)go_hint(program);
	if (offset && go_is_own_g(read_user_word(tls + offset), sp))
		return offset;

	__u64 thread = script_mix(program, tls);
	__u32 misses = go_hint(thread);
	bool is_due = !(misses & (misses - 1)) || misses % GO_LONGEST_SEARCH_PAUSE == 0;
	__u64 variable = is_due ? go_search(builder, tls, sp) : 0;

	go_set_hint(thread, variable ? 0 : misses + 1);
	if (!variable)
		return 0;
	go_set_hint(program, (__u32)(variable - tls));
	return (int)(variable - tls);
}

/* The address of the g in the thread's variable, or 0. Reads it and g0, as go_read_gs() does. */
static __always_inline __u64 go_read_running_g(struct record_builder *builder, __u64 tls, __u64 sp)
{
	__u64 running = tls ? read_user_word(tls + GO_G_OFFSET_IN_TLS) : 0;

	if (!tls || go_read_gs(builder, running))
		return running;

	/* Other programs end here: each thread that runs Go has a signal stack. */
	if (!thread_signal_stack_bytes() || !thread_has_go_handler())
		return 0;

	int offset = go_find_variable(tls, sp);
	running = offset ? read_user_word(tls + offset) : 0;
	return go_read_gs(builder, running) ? running : 0;
}
