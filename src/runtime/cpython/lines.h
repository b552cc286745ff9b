/*
 * CPython's tables from bytecode to source lines.
 * They are untrusted, and may be cut short. The minor version decides the format: co_lnotab in 3.9,
 * and co_linetable since.
 */
#pragma once

#include "runtime/script/script.h"

/* The line of the instruction at that many bytes into the code, or 0 if none is known. */
uint32_t python_line_at(struct script_lines table, uint32_t code_offset);
