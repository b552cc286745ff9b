/* The offsets in Perl's structures, and what its walk tells user space. BPF compiles this too. */
#pragma once

#include "bpf/script/records.h"

/* In the head of any value. */
#define PERL_SV_BODY 0
#define PERL_SV_FLAGS 12 /* the type is in the low byte */
#define PERL_SV_DATA 16
#define PERL_TYPE_STRING 3
#define PERL_TYPE_GLOB 9
#define PERL_TYPE_ARRAY 11
#define PERL_TYPE_HASH 12
#define PERL_TYPE_CODE 13
#define PERL_TYPE_FORMAT 14
#define PERL_HASH_HAS_AUX 0x02000000

/* In the bodies of a CV, a glob and a hash, and in a hash's extra part. */
#define PERL_CV_STASH 32
#define PERL_CV_START 40
#define PERL_CV_GLOB 56
#define PERL_CV_FILE 64
#define PERL_CV_FLAGS 92
#define PERL_CV_IS_ANONYMOUS 0x80
#define PERL_CV_RUNS_ONCE 0x100 /* as BEGIN */
#define PERL_CV_HAS_NAME 0x8000 /* in place of the glob */
#define PERL_CV_IS_LEXICAL 0x10000
#define PERL_GLOB_NAME 32
#define PERL_GLOB_STASH 40
#define PERL_HASH_LAST_BUCKET 24
#define PERL_AUX_NAME 0
#define PERL_AUX_NAME_COUNT 28

/* In a shared name, a HEK. */
#define PERL_NAME_LENGTH 4
#define PERL_NAME_TEXT 8

/* In an op, and in a statement, which is one. */
#define PERL_OP_NEXT 0
#define PERL_OP_TYPE 32
#define PERL_OP_TYPE_MASK 0x1ff
#define PERL_STATEMENT_LINE 36
#define PERL_STATEMENT_FILE 48 /* without threads, a glob whose name has "_<" before the file */

/* In a stack of contexts, a PERL_SI. Calls from C may start another. */
#define PERL_STACK_VALUES 0
#define PERL_STACK_CONTEXTS 8
#define PERL_STACK_OUTER 16
#define PERL_STACK_TOP 32
#define PERL_STACK_TOP_CALL 40
#define PERL_STACK_TYPE 44
#define PERL_STACK_IS_SORT 3

/* In a context, which starts with its type and flags. */
#define PERL_CONTEXT_BYTES 104
#define PERL_CONTEXT_OP_BITS 23 /* of an eval, the op's type is this far up in the first word */
#define PERL_CONTEXT_SAVED_COUNT 4
#define PERL_CONTEXT_STATEMENT 16
#define PERL_CONTEXT_RETURN_OP 48
#define PERL_CONTEXT_OUTER_CALL 56
#define PERL_CONTEXT_REQUIRED 64
#define PERL_CONTEXT_CV 72
#define PERL_CONTEXT_TYPE_MASK 0xf
#define PERL_CONTEXT_SORT 0
#define PERL_CONTEXT_BLOCK 2
#define PERL_CONTEXT_SUB 9
#define PERL_CONTEXT_FORMAT 10
#define PERL_CONTEXT_EVAL 11
#define PERL_CONTEXT_SUBSTITUTION 12
#define PERL_CONTEXT_DEFER 13
#define PERL_SUB_IS_MULTICALL 0x10
#define PERL_SUB_IS_IN_PATTERN 0x40
#define PERL_EVAL_IS_STRING 0x20
#define PERL_EVAL_IS_BLOCK 0x40

#define PERL_INTERPRETER_SAVED 40 /* PL_savestack */

/* A code's traits. */
enum perl_code {
	PERL_CODE_SUB,
	PERL_CODE_MAIN,
	PERL_CODE_REQUIRE,
	PERL_CODE_DO,
	PERL_CODE_EVAL,
	PERL_CODE_SORT,
	PERL_CODE_PATTERN,
	PERL_CODE_DEFER,
	PERL_CODE_COUNT
};

/* How C starts a run. It is in the low bits of the detail of the run's outermost frame. */
enum perl_entry {
	PERL_ENTRY_MAIN,
	PERL_ENTRY_CALL, /* of a sub, once */
	PERL_ENTRY_EVAL,
	PERL_ENTRY_BLOCK, /* its context stays between the calls, as that of a sort */
	PERL_ENTRY_COUNT
};

/* The rest of a frame's detail. */
#define PERL_DETAIL_ENTRY_MASK 3
#define PERL_DETAIL_ENDS_OPEN 4 /* a block whose last op has no next, and may be a call */
#define PERL_DETAIL_MAY_BE_LAST_OP 8 /* so it only seems to be called from C */
#define PERL_DETAIL_ONLY_THREAD 16
#define PERL_DETAIL_MAY_BE_HALF_MADE 32 /* unless it runs, its caller's line may be an old one */

struct perl_layout {
	/* With threads, offsets in the interpreter. Without, the vaddrs of variables. */
	__u64 statement, stack, saved;

	/* These lead to the interpreter, and are 0 without threads. */
	__u64 first_interpreter_vaddr, thread_key_vaddr;
	__u64 own_interpreter; /* in the thread-local block, if tls.bytes */
	struct script_tls tls;

	__u16 version; /* 36 for 5.36 */
	__u16 hash_aux; /* in a hash's body; 0 if it follows the buckets */
	__u16 statement_op; /* nextstate; dbstate follows it */
	__u16 require_op;
};
