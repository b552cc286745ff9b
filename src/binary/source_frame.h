/* Where an instruction came from. Inlining gives one instruction several of these. */
#pragma once

#include <stdint.h>

#define SOURCE_MAX_FRAMES 128

/* The strings are untrusted, and good until the next query. */
struct source_frame {
	const char *function; /* as the file has it, so maybe mangled; or NULL */
	const char *file; /* or NULL */
	uint32_t line; /* or 0 */
	uint32_t start_line; /* of the function, where Go's table tells; or 0 */
};
