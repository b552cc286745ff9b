/*
 * An instruction of x86-64 or arm64: where it leads, and what the kernel makes of a breakpoint on
 * it. The rules are those of the kernel's arch/x86/kernel/uprobes.c and
 * arch/arm64/kernel/probes/decode-insn.c, as far as they hold in every version since 5.10.
 */
#pragma once

#include "unwind/trace/values.h"
#include "unwind/x86/decode.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* conditional */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

enum breakpoint {
	BREAKPOINT_REFUSED, /* or mishandled */
	BREAKPOINT_STEPPED, /* which takes a second trap */
	BREAKPOINT_EMULATED,
};

struct instruction {
	uint64_t elf_vaddr, next_vaddr;
	enum flow flow;
	enum breakpoint breakpoint;
	uint64_t target_vaddr; /* of a direct call, branch or jump; else 0 */
	uint64_t slot_vaddr; /* where an indirect one finds its target, if that is fixed; else 0 */
	bool is_locked;

	/*
	 * How many arguments it leaves alone; 0 unless sp and the callee-saved registers stay too.
	 */
	uint8_t kept_arguments;

	bool is_arm64;
	union {
		struct x86_instruction x86;
		uint32_t arm64_bits;
	};
};

/* The first of code, which lies at that address. False if it is nothing that compilers emit. */
bool instruction_decode(struct cursor code, uint64_t elf_vaddr, bool is_arm64,
			struct instruction *out);

/* The slot through which the PLT stub at the start of code jumps, or 0 if it is no stub. */
uint64_t instruction_stub_slot(struct cursor code, uint64_t elf_vaddr, bool is_arm64);

/* Whether code starts as every memset for arm64 does, and nothing else that an allocator calls. */
bool instruction_starts_memset(struct cursor code, bool is_arm64);

/* Whether jump, which follows before, looks like that of a switch and not like a tail call. */
bool instruction_is_switch(const struct instruction *before, const struct instruction *jump);

void instruction_init_values(struct trace_values *values, bool is_arm64);

/* For FLOW_NEXT only. */
void instruction_apply(const struct instruction *instruction, struct trace_values *values);
