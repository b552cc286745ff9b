/*
 * Adds the calls that a trace has inlined, which have no frames on Lua's stack. The trace has
 * snapshots of the stack at some places of its code. A frame that is in both the one before the
 * sample and the one after it was there in between. The time of any other goes to its caller.
 * Only on x86-64 does a trace tell its number.
 */
#pragma once

#include "runtime/luajit/bpf/function.h"

#define LUAJIT_MAX_SLOTS 128 /* of both snapshots; the frames past them go to their caller */
#define LUAJIT_TRACE_SPILL_BYTES 16
/* A slot of a snapshot has its number, flags, and the IR instruction that gives its value. */
#define LUAJIT_SLOT_NUMBER(slot) ((slot) >> 24)
#define LUAJIT_SLOT_IS_LINK 0x10000
#define LUAJIT_SLOT_IDENTITY 0xff01ffff
#define LUAJIT_CONSTANTS_END 0x7ffd

VERIFIED_ONCE int luajit_read_u32(__u64 address)
{
	struct luajit_walker *walker = luajit_walker();

	return walker ? (int)(luajit_other_word(walker, address & ~7ULL) >> 8 * (address & 4)) : 0;
}

static __always_inline __u32 luajit_slot(const struct luajit_walker *walker, __u64 index)
{
	return (__u32)luajit_read_u32(walker->slots + 4 * index) & LUAJIT_SLOT_IDENTITY;
}

static __always_inline __u64 luajit_constant(const struct luajit_walker *walker, __u32 slot)
{
	return read_user_word(walker->ir + 8ULL * (__u16)slot + 8);
}

/* Where the thread is in the open trace, or has called C from. Past its end if it is neither. */
static __always_inline __u64 luajit_offset_in_trace(const struct luajit_walker *walker, __u32 bytes)
{
	const struct script_walker *script = &walker->script;
	__u64 code = script_field(script, LUAJIT_TRACE_CODE);
	__u64 offset = thread_register(LUAJIT_MACHINE_PC) - code;
	__u64 return_slot = walker->entry - LUAJIT_TRACE_SPILL_BYTES - 8 -
			    (__u16)script_field(script, LUAJIT_TRACE_FRAME_BYTES);

	if (offset < bytes || return_slot < script->registers.sp)
		return offset;
	return read_user_word(return_slot) - 1 - code;
}

/* One step of a binary search, which leaves the last one up to that offset in walker->slot. */
VERIFIED_ONCE int luajit_try_snapshot(__u64 first, __u64 count, __u64 step, __u64 offset)
{
	struct luajit_walker *walker = luajit_walker();
	__u64 index = walker ? walker->slot + step : count;

	if (walker && index < count &&
	    (__u32)luajit_read_u32(first + index * LUAJIT_SNAPSHOT_BYTES + 4) >> 16 <= offset)
		walker->slot = (__u32)index;
	return 0;
}

/* Returns whether there is one on either side. */
VERIFIED_ONCE int luajit_find_snapshots(__u64 number)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	__u64 traces = read_user_word(walker->global + walker->layout.global_traces);
	if (!script_open_object(script, read_user_word(traces + 8 * number)) ||
	    (__u8)script_field(script, LUAJIT_OBJECT_TYPE) != LUAJIT_IS_TRACE)
		return false;

	__u32 bytes = (__u32)script_field(script, LUAJIT_TRACE_CODE_BYTES);
	__u64 offset = luajit_offset_in_trace(walker, bytes);
	__u64 count = (__u16)script_field(script, LUAJIT_TRACE_SNAPSHOT_COUNT);
	__u64 first = script_field(script, LUAJIT_TRACE_SNAPSHOTS);
	if (offset >= bytes)
		return false;

	walker->slot = 0;
	for (__u64 step = 1 << 15; step; step /= 2)
		luajit_try_snapshot(first, count, step, offset);
	if (walker->slot + 1 >= count)
		return false;

	__u64 before = first + (__u64)walker->slot * LUAJIT_SNAPSHOT_BYTES;
	__u64 after = before + LUAJIT_SNAPSHOT_BYTES;

	walker->ir = script_field(script, LUAJIT_TRACE_IR);
	walker->slots = script_field(script, LUAJIT_TRACE_SLOTS);
	walker->first_slot = walker->slot = walker->last_shared_frame = luajit_read_u32(before);
	walker->end_slot = walker->slot + (__u8)(luajit_read_u32(before + 8) >> 16);
	walker->later_slot = luajit_read_u32(after);
	walker->later_end_slot = walker->later_slot + (__u8)(luajit_read_u32(after + 8) >> 16);
	return true;
}

/* Goes through both snapshots from the outermost slot on. Returns whether to go on. */
VERIFIED_ONCE int luajit_compare_slots(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || walker->slot == walker->end_slot ||
	    walker->later_slot == walker->later_end_slot)
		return false;

	__u32 own = luajit_slot(walker, walker->slot);
	__u32 later = luajit_slot(walker, walker->later_slot);

	if (!(own & LUAJIT_SLOT_IS_LINK)) {
		walker->slot++;
		return true;
	}
	if (!(later & LUAJIT_SLOT_IS_LINK)) {
		walker->later_slot++;
		return true;
	}
	if (own != later || walker->slot == walker->first_slot)
		return false;

	/* A closure of which there are many is no constant, and so cannot be told. */
	__u32 function = luajit_slot(walker, walker->slot - 1);
	if (function != luajit_slot(walker, walker->later_slot - 1) ||
	    LUAJIT_SLOT_NUMBER(function) + 1 != LUAJIT_SLOT_NUMBER(own) ||
	    (__u16)function >= LUAJIT_CONSTANTS_END)
		return false;
	walker->last_shared_frame = walker->slot++;
	walker->later_slot++;
	return true;
}

/* Goes back through the earlier one. Returns whether to go on. */
VERIFIED_ONCE int luajit_add_inlined_frame(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || walker->slot == walker->first_slot)
		return false;

	__u32 slot = luajit_slot(walker, walker->slot--);
	if (!(slot & LUAJIT_SLOT_IS_LINK))
		return true;

	__u64 function = luajit_constant(walker, luajit_slot(walker, walker->slot));
	if (LUAJIT_SLOT_NUMBER(slot) == 1) {
		walker->replacement = function;
		return false;
	}

	__u64 link = luajit_constant(walker, slot);
	if (link % 8 == LUAJIT_LINK_VARARG)
		return true;
	if (!luajit_add_function(function))
		return false;
	walker->pc = link;
	walker->is_pc_certain = link % 4 == 0;
	return true;
}

VERIFIED_ONCE int luajit_add_inlined_frames(__u64 number)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || !luajit_find_snapshots(number))
		return 0;

	for (int i = 0; i < LUAJIT_MAX_SLOTS && luajit_compare_slots(); i++)
		;
	walker->slot = walker->last_shared_frame;
	for (int i = 0; i < LUAJIT_MAX_SLOTS && luajit_add_inlined_frame(); i++)
		;
	return 0;
}
