/*
 * The frames that an interpreter keeps on its heap, as a sampler found them. The process wrote all
 * of it: trust none. A run is the frames that one call of the interpreter's loop executes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum script_walk {
	SCRIPT_WALK_NONE, /* no known interpreter, or the thread is in none of its code */
	SCRIPT_WALK_WHOLE,
	SCRIPT_WALK_CUT, /* at the limit on depth or size: outer frames are missing */
	SCRIPT_WALK_FAILED, /* at something unreadable: outer frames, or all, are missing */
};

struct script_frame {
	/* A hash of its script_code, and so the same in every process. 0 if that was unreadable. */
	uint64_t code_key;
	/* If is_entry: an address within the native frame of the loop, or 0 if none is known. */
	uint64_t stack_address;
	/* In the code, as its runtime counts. Negative before the start, or without lines. */
	int32_t position;
	uint32_t detail; /* the runtime's own */
	bool is_entry; /* the outermost frame of a run */
};

/* Not terminated. Characters have 1, 2 or 4 bytes, and are aligned. */
struct script_string {
	const uint8_t *bytes;
	size_t size;
	uint8_t char_bytes;
	bool cut; /* a file has lost its beginning, any other its end */
};

struct script_code {
	uint64_t key;
	struct script_string name, file;
	struct script_string owner; /* its class or package, if the name lacks that */
	struct script_string lines; /* the runtime's table from positions; only with lines */
	int32_t first_line;
	uint16_t version;
	uint8_t traits; /* the runtime's own */
};

struct script_stack {
	enum script_walk walk;
	uint8_t sampler; /* tells the runtime, unless there was no walk */
	uint16_t version; /* of the interpreter, as its runtime counts */
	const struct script_frame *frames; /* innermost first */
	size_t frame_count;
	/* The codes that no earlier sample has described, as far as they fit. Some come again. */
	const struct script_code *codes;
	size_t code_count;
};
