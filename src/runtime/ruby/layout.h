/* The offsets and flags of CRuby's structures. BPF compiles this too. */
#pragma once

#include "bpf/script/records.h"

/* Each object starts with its flags, and then its class. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_T_CLASS 2
#define RUBY_T_MODULE 3
#define RUBY_T_STRING 5
#define RUBY_T_ARRAY 7
#define RUBY_IMEMO_MASK 0xf01f
#define RUBY_IMEMO_SVAR 0x201a
#define RUBY_IMEMO_METHOD 0x601a
#define RUBY_IMEMO_ISEQ 0x701a
#define RUBY_STRING_APART 0x2000
#define RUBY_STRING_STATIC 0x40000000
#define RUBY_ARRAY_EMBEDDED 0x2000

/* In the flags of a frame's environment. */
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_METHOD 0x11110001
#define RUBY_MAGIC_BLOCK 0x22220001
#define RUBY_MAGIC_CLASS 0x33330001
#define RUBY_MAGIC_TOP 0x44440001
#define RUBY_MAGIC_CFUNC 0x55550001
#define RUBY_MAGIC_EVAL 0x77770001
#define RUBY_MAGIC_RESCUE 0x78880001 /* or ensure */
#define RUBY_ENV_LOCAL 0x2
#define RUBY_FRAME_FINISH 0x20
#define RUBY_FRAME_BMETHOD 0x40

#define RUBY_ISEQ_BODY 16
#define RUBY_BODY_SIZE 4
#define RUBY_BODY_CODE 8
#define RUBY_BODY_PATH 64
#define RUBY_BODY_LABEL 80
#define RUBY_BODY_FIRST_LINE 88

/* A method's definition starts with its type, in four bits. */
#define RUBY_DEFINITION_ID 32
#define RUBY_DEFINITION_SERIAL 40
#define RUBY_DEFINED_BY_BLOCK 4

/* In a script_code's traits. */
#define RUBY_OF_SINGLETON 1
#define RUBY_MAIN 2 /* the label is "<main>" */
#define RUBY_REQUIRED 4 /* "<top (required)>" */

struct ruby_layout {
	__u64 symbols_vaddr; /* of ruby_global_symbols, or 0 */
	__u64 object_vaddr, vm_vaddr; /* of rb_cObject and ruby_current_vm_ptr; before 3.3 */
	struct script_tls tls;

	__u16 version; /* 31 for 3.1 */
	__u16 frame_bytes;
	__u16 body_lines; /* insns_info */
	__u16 class_path, class_attached; /* from 3.3 */
	__u16 singleton_flag;
	__u16 last_operator_id;
};
