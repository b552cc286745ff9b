/*
 * The programs at an allocator's breakpoints. Its result is read at its own return instructions:
 * a return probe would rewrite the stack, which breaks exceptions and Go, and would make a system
 * call that seccomp may punish. As in bpf/samplers/entries.h, they call no function.
 *
 * An allocation is drawn with a chance of its size in the distance between stacks, and then stands
 * for that distance. A larger one is always drawn, and stands for itself.
 */
#pragma once

#include <linux/mman.h>

#include "bpf/heap/maps.h"
#include "bpf/probes/entries.h"

#define MAX_ALLOCATOR_STACK_BYTES 32768
#define MAX_CALL_JIFFIES 1024
/* An allocator that stalls at a memory limit maps late, and that must not count twice. */
#define MAX_MAPPING_CALL_JIFFIES (64 * MAX_CALL_JIFFIES)
#define MAX_ERRNO 4095

static __always_inline __u64 return_address_at(__u64 sp)
{
	return HAS_LINK_REGISTER ? 0 : read_user_word(sp);
}

/* An exception can end a call unseen, so that it only seems to go on. */
static __always_inline bool is_within(const struct heap_call *outer, __u64 sp, enum heap_site site)
{
	__u64 limit = site >= HEAP_SITE_MUNMAP ? MAX_MAPPING_CALL_JIFFIES : MAX_CALL_JIFFIES;

	return outer->sp > sp && outer->sp - sp < MAX_ALLOCATOR_STACK_BYTES &&
	       bpf_jiffies64() - outer->since_jiffies < limit &&
	       return_address_at(outer->sp) == outer->return_address;
}

/* NULL if an allocator makes the call, whose own result will count. */
static __always_inline struct heap_call *begin_call(const struct user_registers *registers,
						    enum heap_site site)
{
	struct heap_call fresh = { .sp = registers->sp, .pc = registers->pc, .site = site };
	struct heap_call *call = own_heap_call();

	if (call && is_within(call, fresh.sp, site))
		return NULL;
	fresh.return_address = return_address_at(fresh.sp);
	fresh.since_jiffies = bpf_jiffies64();
	if (call) {
		*call = fresh;
		return call;
	}
	bpf_map_update_elem(&heap_calls, &(__u64){ bpf_get_current_pid_tgid() }, &fresh, BPF_ANY);
	return own_heap_call();
}

static __always_inline __u64 block_at(__u64 address)
{
	struct live_block_key key = key_of_block(address);
	const struct live_block *block = bpf_map_lookup_elem(&live_blocks, &key);

	return block ? block->id : 0;
}

/* Looking takes no lock, and few blocks are there. */
static __always_inline void forget_block(__u64 address)
{
	struct live_block_key key = key_of_block(address);

	if (bpf_map_lookup_elem(&live_blocks, &key))
		bpf_map_delete_elem(&live_blocks, &key);
}

static __always_inline void report_change(void *context, struct heap_change_record *change)
{
	__u32 index = bpf_get_smp_processor_id();
	bool gains = change->action != RECORD_HEAP_RESERVE && change->action != RECORD_HEAP_UNMAP &&
		     change->action != RECORD_HEAP_DECOMMIT;

	if (gains && wins_share(change->size, settings.heap_distance))
		change->weight = change->size > settings.heap_distance ? change->size
								       : settings.heap_distance;
	else if (change->action == RECORD_HEAP_ALLOCATE)
		return;

	struct cpu_counters *counts = bpf_map_lookup_elem(&counters, &index);
	if (!counts)
		return;
	__sync_fetch_and_add(&counts->runs, 1);
	if (recording)
		run_sampler(context, &probe_samplers);
	__sync_fetch_and_add(&counts->finished_runs, 1);
}

/* Returns whether there is a change to report. */
static __always_inline bool end_heap_call(struct heap_call *call, __u64 result)
{
	struct heap_change_record *change = &call->change;

	if (call->site == HEAP_SITE_POSIX_MEMALIGN)
		result = (__u32)result ? 0 : read_user_word(call->result_address);
	/* By now, another thread may have been given the old address. */
	if (call->old_block && (result || !change->size) &&
	    block_at(change->old_address) == call->old_block)
		forget_block(change->old_address);
	if (!result || result >= (__u64)-MAX_ERRNO)
		return false;
	/* What was there has been freed, whether or not we saw it. */
	if (change->action == RECORD_HEAP_ALLOCATE)
		forget_block(result);
	change->address = result;
	return true;
}

/* A thread's stack is no heap, and is mostly never touched. */
static __always_inline enum record_heap_action action_of_mmap(__u64 protection, __u64 flags)
{
	if (flags & MAP_ANONYMOUS && !(flags & MAP_STACK))
		return protection & PROT_WRITE ? RECORD_HEAP_MAP : RECORD_HEAP_RESERVE;
	return RECORD_HEAP_UNMAP;
}

/* Returns whether the change is known already, and the call's result does not matter. */
static __always_inline bool
note_arguments(struct heap_call *call, const struct user_registers *registers, enum heap_site site)
{
	struct heap_change_record *change = &call->change;
	__u64 first = CALL_ARGUMENT_1(registers), second = CALL_ARGUMENT_2(registers);
	__u64 third = CALL_ARGUMENT_3(registers), fourth = CALL_ARGUMENT_4(registers);

	change->action = RECORD_HEAP_ALLOCATE;
	change->size = second;
	switch (site) {
	case HEAP_SITE_MALLOC:
		change->size = first;
		return false;
	case HEAP_SITE_CALLOC:
		change->size = first * second;
		return false;
	case HEAP_SITE_REALLOC:
		change->old_address = first;
		call->old_block = block_at(first);
		return false;
	case HEAP_SITE_POSIX_MEMALIGN:
		call->result_address = first;
		change->size = third;
		return false;
	case HEAP_SITE_MMAP:
		change->action = action_of_mmap(third, fourth);
		return false;
	case HEAP_SITE_MREMAP:
		*change = (struct heap_change_record){ .action = RECORD_HEAP_MOVE,
						       .size = third,
						       .old_address = first,
						       .old_size = second };
		return false;
	case HEAP_SITE_MUNMAP:
		change->action = RECORD_HEAP_UNMAP;
		change->address = first;
		call->sp = 0;
		return true;
	case HEAP_SITE_MPROTECT:
		/* Memory that can still be read is still in use. */
		change->action = third == PROT_NONE ? RECORD_HEAP_DECOMMIT : RECORD_HEAP_COMMIT;
		change->address = first;
		call->sp = 0;
		return third == PROT_NONE || third & PROT_WRITE;
	default:
		return false;
	}
}

static __always_inline int at_heap_site(struct user_registers *registers, enum heap_site site)
{
	struct probe_cpu *cpu = own_probe_cpu();
	struct heap_call *call;
	bool has_change;

	if (!recording || !cpu)
		return 0;
	if (site == HEAP_SITE_FREE) {
		cpu->allocator_calls++;
		forget_block(CALL_ARGUMENT_1(registers));
		return 0;
	}
	if (site == HEAP_SITE_RETURN || site == HEAP_SITE_HAND_OFF) {
		__u64 result = CALL_RESULT(registers), first = CALL_ARGUMENT_1(registers);
		bool is_to_memset = (__u32)CALL_ARGUMENT_2(registers) == 0;

		call = own_heap_call();
		if (!call || call->sp != registers->sp)
			return 0;
		call->sp = 0;
		has_change = (site == HEAP_SITE_RETURN ||
			      (call->site == HEAP_SITE_CALLOC && is_to_memset)) &&
			     end_heap_call(call, site == HEAP_SITE_RETURN ? result : first);
	} else {
		cpu->allocator_calls++;
		call = begin_call(registers, site);
		has_change = call && note_arguments(call, registers, site);
	}
	if (has_change)
		report_change(registers, &call->change);
	return 0;
}

/* One link holds all of a file's breakpoints, each with its site as a cookie. */
SEC("kprobe")
int on_heap_sites(struct user_registers *registers)
{
	return at_heap_site(registers, bpf_get_attach_cookie(registers));
}

/* Older kernels have neither such links nor cookies. */
#define PROGRAM_FOR_SITE(number)                                    \
	SEC("kprobe")                                               \
	int on_heap_site_##number(struct user_registers *registers) \
	{                                                           \
		return at_heap_site(registers, number);             \
	}

PROGRAM_FOR_SITE(0)
PROGRAM_FOR_SITE(1)
PROGRAM_FOR_SITE(2)
PROGRAM_FOR_SITE(3)
PROGRAM_FOR_SITE(4)
PROGRAM_FOR_SITE(5)
PROGRAM_FOR_SITE(6)
PROGRAM_FOR_SITE(7)
PROGRAM_FOR_SITE(8)
PROGRAM_FOR_SITE(9)
PROGRAM_FOR_SITE(10)
PROGRAM_FOR_SITE(11)
_Static_assert(HEAP_SITE_COUNT == 12, "each site needs its program");
