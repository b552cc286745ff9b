#pragma once

#include "unwind/x86/decode.h"

/*
 * A bit for each general register that it writes, in part or whole. Pushes and pops are left out.
 */
uint16_t x86_written_registers(const struct x86_instruction *instruction);
