/*
 * What arm64 instructions do to the registers, in terms of the values that those had where a trace
 * began. It follows only what prologues and epilogues do; any other result is unknown.
 */
#pragma once

#include "unwind/arm64/code.h"

enum arm64_value_kind {
	ARM64_UNKNOWN,
	ARM64_CONSTANT, /* offset */
	ARM64_FIRST, /* the first value of base, plus offset */
	ARM64_LOADED, /* what lay at that address before the trace */
};

struct arm64_value {
	uint8_t kind; /* enum arm64_value_kind */
	uint8_t base;
	int32_t offset;
};

struct arm64_frame {
	struct arm64_value registers[ARM64_SP + 1];
	/* Where the trace has put x29 and x30 on the stack. */
	struct {
		struct arm64_value slot, value;
	} stores[4];
	uint8_t store_count;
};

void arm64_frame_init(struct arm64_frame *frame);

/* Jumps and returns are left to the caller. False if it can no longer follow the stack. */
bool arm64_frame_apply(struct arm64_frame *frame, const struct arm64_instruction *instruction);

static inline bool arm64_is_first(struct arm64_value value, unsigned int number)
{
	return value.kind == ARM64_FIRST && value.base == number && value.offset == 0;
}
