/*
 * The code that V8 has compiled, by address. It is freed and moved, so it is kept with witnesses,
 * and counts only for a frame of the very function that it is of.
 */
#pragma once

#include "runtime/live/ranges.h"
#include "runtime/v8/functions.h"

#define V8_BARREN_SLOTS 1021

struct v8_inlining {
	struct v8_position call;
	const struct v8_function *function; /* or NULL */
};

struct v8_code {
	struct live_entry entry;
	uint64_t start, end;
	uint64_t reread_ns; /* if one of its functions could not be read; else 0 */
	uint8_t rereads;
	bool is_regexp, is_baseline;
	const struct v8_function *function; /* if it is optimized */
	struct v8_positions positions;
	const struct v8_inlining *inlinings;
	size_t inlining_count;
};

/* All that it points to is in the heap's cache. It starts zeroed but for the first three. */
struct v8_codes {
	struct v8_functions *functions;
	bool wants_lines;
	struct v8_bytecode_sizes bytecode_sizes;

	struct live_ranges by_address; /* of struct v8_code */
	uint64_t instructions_map; /* the first word of each, once one has been found */
	struct v8_barren_page {
		uint64_t page, until_ns;
	} barren[V8_BARREN_SLOTS]; /* had none, as those of WebAssembly */
};

void v8_codes_clear(struct v8_codes *codes);

/* Has it checked with others, if it is known. */
void v8_codes_foresee(struct v8_codes *codes, uint64_t pc, uint64_t sample_ns);

/* Both give NULL if there is none for sure. The first reads nothing. */
const struct v8_code *v8_known_code_at(struct v8_codes *codes, uint64_t pc);
const struct v8_code *v8_code_at(struct v8_codes *codes, uint64_t pc, pid_t tid);

/* Whether v8_code_at() has found that there is none, and has not merely failed to tell. */
bool v8_codes_has_none_at(const struct v8_codes *codes, uint64_t pc);
