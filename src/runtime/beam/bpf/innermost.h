/*
 * What the instructions around pc say of the innermost frame.
 *
 * A module ends in stubs, by which all its functions reach the JIT's shared code. BEAM's table
 * counts them to the last function, whose name they must not get.
 */
#pragma once

#include "runtime/beam/bpf/functions.h"

#define BEAM_STUB_INSTRUCTIONS 5
#define BEAM_EPILOGUE_INSTRUCTIONS 6

#define BEAM_ARM64_PUSH_LINK 0xf81f8e9e /* str x30, [x20, #-8]! */
#define BEAM_ARM64_POP_LINK 0xf840869e /* ldr x30, [x20], #8 */
#define BEAM_ARM64_POP_PAIR 0xa8c17a80 /* ldp xN, x30, [x20], #16 */
#define BEAM_ARM64_JUMP_X14 0xd61f01c0

/* A jump to anything but an Erlang function. Its encoding may be padded with a prefix. */
VERIFIED_ONCE int beam_x86_is_stub(__u64 pc)
{
	__u64 code = read_user_word(pc);

	if ((__u8)code == 0x40) {
		code >>= 8;
		pc++;
	}
	if ((__u16)code == 0x25ff) /* jmp [rip + distance] */
		return true;
	return (__u8)code == 0xe9 && !beam_find_function(pc + 5 + (__s32)(code >> 8));
}

static __always_inline bool beam_arm64_moves_to_x14(__u32 instruction)
{
	return (instruction & 0x9f80001f) == 0x9280000e; /* movn, movz or movk */
}

/* It puts an address together in x14, and jumps there. */
VERIFIED_ONCE int beam_arm64_is_stub(__u64 pc)
{
	__u32 code[BEAM_STUB_INSTRUCTIONS + 1];

	read_user(code, sizeof(code), pc - 4);
	for (int i = 1; i <= BEAM_STUB_INSTRUCTIONS; i++) {
		if (!beam_arm64_moves_to_x14(code[i]))
			return code[i] == BEAM_ARM64_JUMP_X14 &&
			       beam_arm64_moves_to_x14(code[i - 1]);
	}
	return false;
}

/* Whether a function has yet to push the link register, or has popped it. */
VERIFIED_ONCE int beam_arm64_is_frameless(__u64 pc)
{
	__u32 code[BEAM_EPILOGUE_INSTRUCTIONS + 1];

	read_user(code, sizeof(code), pc - sizeof(code) + 4);
	if (code[BEAM_EPILOGUE_INSTRUCTIONS] == BEAM_ARM64_PUSH_LINK)
		return true;
	for (int i = BEAM_EPILOGUE_INSTRUCTIONS - 1; i >= 0; i--) {
		if (code[i] == BEAM_ARM64_POP_LINK || (code[i] & ~0x1fU) == BEAM_ARM64_POP_PAIR)
			return true;
		/* b, bl, br, blr and ret */
		if ((code[i] >> 26 & 0x1f) == 5 || code[i] >> 25 == 0x6b)
			break;
	}
	return false;
}
