/*
 * All that the walk of Python frames needs to know about one build of CPython. BPF compiles this
 * too, and has it as the script_layout. A field that a version does not have is 0.
 */
#pragma once

#include <linux/types.h>

/* Offsets in bytes, named after the structure and then the member. */
struct python_abi {
	__u64 runtime_vaddr; /* of _PyRuntime, in its ELF file */
	__u32 minor_version;

	__u32 runtime_interpreters; /* interpreters.head */
	__u32 interpreter_next;
	__u32 interpreter_threads; /* tstate_head, later threads.head */

	__u32 thread_next, thread_interpreter, thread_id;
	__u32 thread_frame; /* frame in 3.9 and 3.10, current_frame from 3.13 */
	__u32 thread_cframe; /* 3.10 to 3.12 */
	__u32 cframe_frame; /* current_frame, in 3.11 and 3.12 */
	__u32 cframe_previous; /* 3.10 to 3.12 */

	__u32 frame_previous; /* f_back, later previous */
	__u32 frame_code; /* f_code, later f_executable */
	__u32 frame_instruction; /* f_lasti, prev_instr or instr_ptr */
	__u32 frame_is_entry; /* 3.11 */
	__u32 frame_owner; /* from 3.12 */
	__u32 frame_bytecode_copy; /* tlbc_index, if free-threaded, from 3.14 */

	__u32 code_name; /* co_qualname, or co_name before 3.11 */
	__u32 code_filename, code_first_line;
	__u32 code_line_table; /* co_lnotab in 3.9, then co_linetable */
	__u32 code_bytecode; /* co_code_adaptive, from 3.11 */
	__u32 code_bytecode_copies; /* co_tlbc, if free-threaded, from 3.14 */

	__u32 object_type, type_flags;
	__u32 bytes_size, bytes_data;
	__u32 string_length, string_state;
	__u32 string_kind_bit; /* in the state: 2, or 8 where `interned` is a whole byte */
	__u32 string_ascii_data; /* sizeof(PyASCIIObject) */
	__u32 string_compact_data; /* sizeof(PyCompactUnicodeObject) */
};
