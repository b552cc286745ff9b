/* The offsets in LuaJIT's structures, with 64-bit references. BPF compiles this too. */
#pragma once

#include <linux/types.h>

#include "bpf/machine.h"

/* In every collected object. */
#define LUAJIT_OBJECT_TYPE 9
#define LUAJIT_IS_THREAD 6
#define LUAJIT_IS_FUNCTION 8
#define LUAJIT_IS_TRACE 9
#define LUAJIT_POINTER_MASK ((1ULL << 47) - 1) /* a value has its type above that */

/* In lua_State, of which each coroutine has one. */
#define LUAJIT_THREAD_GLOBAL 16
#define LUAJIT_THREAD_BASE 32
#define LUAJIT_THREAD_STACK_END 48
#define LUAJIT_THREAD_STACK 56
#define LUAJIT_THREAD_ENTRY 80 /* cframe, with flags in two bits */
#define LUAJIT_SPARE_STACK_BYTES 128 /* in use past the end */

/* vmstate, in global_State. While a trace runs on x86-64, it is the trace's number. */
#define LUAJIT_GLOBAL_ACTIVITY 184
#define LUAJIT_IN_INTERPRETER (-1)
#define LUAJIT_IN_C (-2)
#define LUAJIT_IN_COLLECTOR (-3)
#define LUAJIT_IN_TRACE_EXIT (-4)
#define LUAJIT_IN_RECORDER (-5) /* the compiler's other stages are below that */

#define LUAJIT_FUNCTION_NUMBER 10 /* ffid: 0 for Lua, 1 for C, and more if it is built in */
#define LUAJIT_FUNCTION_CODE 32

/* In GCproto, which its bytecode follows. */
#define LUAJIT_PROTO_PARAMETER_COUNT 10
#define LUAJIT_PROTO_CODE_COUNT 12
#define LUAJIT_PROTO_SIZE 56
#define LUAJIT_PROTO_CHUNK 64
#define LUAJIT_PROTO_FIRST_LINE 72
#define LUAJIT_PROTO_LINE_COUNT 76
#define LUAJIT_PROTO_LINES 80
#define LUAJIT_PROTO_VARIABLES 96
#define LUAJIT_PROTO_BYTES 104

#define LUAJIT_STRING_LENGTH 20
#define LUAJIT_STRING_TEXT 24

/*
 * Below a frame's base lie its function and its link. The link is the caller's pc, or else the
 * distance to the caller's base, plus one of these.
 */
#define LUAJIT_LINK_C 1 /* in two bits; the others in three */
#define LUAJIT_LINK_CONTINUATION 2
#define LUAJIT_LINK_VARARG 3
#define LUAJIT_CONTINUE_IN_CALLBACK 1

/* In GCtrace, and its snapshots. */
#define LUAJIT_TRACE_SNAPSHOT_COUNT 10
#define LUAJIT_TRACE_IR 32
#define LUAJIT_TRACE_SNAPSHOTS 48
#define LUAJIT_TRACE_SLOTS 56
#define LUAJIT_TRACE_CODE_BYTES 84
#define LUAJIT_TRACE_CODE 88
#define LUAJIT_TRACE_FRAME_BYTES 102
#define LUAJIT_SNAPSHOT_BYTES 12

/*
 * An entry is the native frame of one call of the interpreter. These are from its sp, and the
 * registers are by DWARF's numbers. The anchor always points into the global state.
 */
#define LUAJIT_ENTRY_THREAD 16
#if HAS_LINK_REGISTER
#define LUAJIT_ENTRY_PREVIOUS 0
#define LUAJIT_ENTRY_PC 8
#define LUAJIT_ENTRY_RESULTS 40
#define LUAJIT_BASE_REGISTER 19
#define LUAJIT_PC_REGISTER 21
#define LUAJIT_ANCHOR_REGISTER 22
#define LUAJIT_MACHINE_PC 32
#else
#define LUAJIT_ENTRY_PREVIOUS 32
#define LUAJIT_ENTRY_PC 24
#define LUAJIT_ENTRY_RESULTS 8
#define LUAJIT_BASE_REGISTER 1
#define LUAJIT_PC_REGISTER 3
#define LUAJIT_ANCHOR_REGISTER 14
#define LUAJIT_MACHINE_PC 16
#endif

/* In a description's traits. The number of parameters is above it. */
enum luajit_code_kind {
	LUAJIT_CODE_IN_FILE,
	LUAJIT_CODE_IN_NAMED_CHUNK,
	LUAJIT_CODE_IN_STRING,
	LUAJIT_CODE_IN_C, /* its first line is the function's number */
	LUAJIT_CODE_COLLECTOR,
	LUAJIT_CODE_COMPILER,
};

#define LUAJIT_CODE_KINDS 8
#define LUAJIT_MANY_PARAMETERS 31
#define LUAJIT_MANY_LINES 0xffff
/* In place of a first line. */
#define LUAJIT_BUILT_IN (-1)
#define LUAJIT_STRIPPED (-2)

#define LUAJIT_LIBRARIES 11

/* What differs between builds. */
struct luajit_layout {
	__u64 interpreter_vaddr;
	__u32 interpreter_bytes;
	__u32 sample_offset; /* of some bytes in it, which tell it from other files */
	__u64 sample;
	__u16 global_anchor; /* the dispatch table on x86-64, and 0 on arm64 */
	__u16 global_traces, global_trace_base; /* J.trace and jit_base */
	__u64 library_vaddrs[LUAJIT_LIBRARIES]; /* see builtins.h; 0 for one that it lacks */
};

/* The detail of a sample's innermost frame while a trace runs. */
static inline __u32 luajit_trace_detail(__u64 anchor)
{
	return (__u32)anchor | 1;
}
