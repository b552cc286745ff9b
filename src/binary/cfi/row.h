/*
 * The unwind rules at one instruction, as DWARF's call frame information (CFI) has them: how to
 * find the canonical frame address (CFA), and from it the caller's registers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Rules for higher registers, which are vector and status ones, are dropped. */
#define CFI_MAX_REGISTERS 33

enum cfi_rule_kind {
	CFI_UNCHANGED,
	CFI_UNDEFINED,
	CFI_AT_OFFSET, /* saved at CFA + offset */
	CFI_IS_OFFSET, /* CFA + offset */
	CFI_IS_REGISTER, /* base_register + offset */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	uint8_t kind; /* enum cfi_rule_kind */
	uint8_t base_register;
	uint16_t expression_size;
	int32_t offset;
	const uint8_t *expression; /* good until the binary is freed */
};

struct cfi_row {
	struct cfi_rule cfa; /* CFI_IS_REGISTER or CFI_IS_EXPRESSION */
	struct cfi_rule registers[CFI_MAX_REGISTERS];
	uint8_t return_register;
	bool signal_frame; /* the "caller" was interrupted, and made no call */
	bool return_address_signed; /* by arm64's pointer authentication */
	uint64_t function_vaddr, function_bytes;
};
