/*
 * The offsets in V8's frames and objects, without pointer compression. BPF compiles this too.
 * A pointer to an object has 1 added to it, and a small integer is in the upper half of its word.
 */
#pragma once

#include <linux/types.h>

#include "bpf/machine.h"

/* From a frame pointer. */
#define V8_FRAME_MARKER (-8) /* twice the frame's type; in a function's frame, its context */
#define V8_FRAME_FUNCTION (-16)
#define V8_FRAME_BYTECODE (-32)
#define V8_FRAME_BYTECODE_OFFSET (-40)
/* In the frame through which C++ calls: the last one that V8 left it by, or 0. */
#define V8_ENTRY_LAST_EXIT (HAS_LINK_REGISTER ? -24 : -64)
#define V8_ENTRY_MARKER 2
#define V8_CONSTRUCT_ENTRY_MARKER 4

#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_NO_LITERAL_ID (-1) /* that of a builtin, and of a function in C++ */

struct v8_layout {
	__u64 node_metadata_vaddr; /* starts with Node's version; or 0 */

	/* By the version. "shared" is the SharedFunctionInfo of all closures of a function. */
	__u16 version; /* 1204 for 12.4 */
	__u16 shared_name, shared_script;
	__u16 bytecode_positions, bytecode_start;
	__u16 code_deoptimization, code_positions, code_flags, code_size;
	__u16 instructions_start; /* in the object that holds them */
	__u16 deoptimization_literals, deoptimization_shared; /* indexes; the inlinings follow */

	/* From the file's own account of itself. */
	__u16 function_shared, shared_literal_id, scope_first_local, baseline_kind;
	__u16 shared_type, script_type, scope_type, bytecode_type, code_type, instructions_type;
	__u16 wasm_marker, regexp_marker;
};

static inline int v8_is_pointer(__u64 word)
{
	return (word & 7) == 1 && word >> 16;
}
