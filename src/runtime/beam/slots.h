/*
 * A function makes room on the Erlang stack some time before it fills it, and until then that room
 * holds the return addresses of earlier calls. No table has a frame's size. But each slot is either
 * stored to before the next call, or given back, so the code that is about to run tells which they
 * are. The code is untrusted.
 *
 * Each gives a number of words at the stack's top that are certain to be such slots.
 */
#pragma once

#include "base/cursor.h"

#define BEAM_X86_PC 16

/* registers are by DWARF's numbers, and NULL unless the thread was stopped at that code. */
uint32_t beam_x86_count_slots(struct cursor code, const uint64_t *registers, uint64_t top_address);
uint32_t beam_arm64_count_slots(struct cursor code);
