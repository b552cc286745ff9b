/* From an offset in bytecode or in compiled code to a position in the source. All is untrusted. */
#pragma once

#include "binary/binary.h"
#include "runtime/v8/heap.h"

struct v8_position {
	uint32_t offset; /* from which on it holds */
	int32_t position; /* or -1 */
	int32_t inlining; /* the number of the inlined call that it is in, or -1 */
};

/* In the heap's cache. Empty where there are none, or they cannot be read. */
struct v8_positions {
	const struct v8_position *items;
	size_t count;
};

/* All but its offset. */
struct v8_position v8_position_unpack(uint64_t packed);

/* Without wants_lines it keeps only where the inlined call changes. */
struct v8_positions v8_positions_of_table(struct v8_heap *heap, uint64_t table, bool wants_lines);
struct v8_positions v8_positions_of_bytecode(struct v8_heap *heap, uint64_t bytecode);

/* V8's table of the size of each bytecode, with narrow, wide and extra wide operands. */
struct v8_bytecode_sizes {
	uint8_t by_scale[3][256];
	bool is_known;
};

void v8_bytecode_sizes_read(struct v8_bytecode_sizes *sizes, struct binary *engine);

/* Baseline code has only the length of what it has made of each bytecode, in that table. */
struct v8_positions v8_positions_of_baseline(struct v8_heap *heap, uint64_t table,
					     uint64_t bytecode,
					     const struct v8_bytecode_sizes *sizes);

/* Or NULL. */
const struct v8_position *v8_positions_find(struct v8_positions positions, uint64_t offset);
