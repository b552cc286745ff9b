/* CPython's tables from bytecode to source lines. They are untrusted, and may be cut short. */
#pragma once

#include "base/cursor.h"

struct python_line_table {
	unsigned int minor_version; /* of Python 3, which decides the format */
	int32_t first_line;
	struct cursor bytes; /* co_lnotab in 3.9, and co_linetable since */
	bool is_cut;
};

/* The line of the instruction at that many bytes into the code, or 0 if none is known. */
uint32_t python_line_at(struct python_line_table table, uint32_t code_offset);
