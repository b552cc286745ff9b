/*
 * The two kinds of line that `perf script` prints. A sample's head has these fields, of which -F
 * may leave out all but the first two, and its frames follow, leaf first:
 *
 *	COMM [PID/]TID [CPU] SECONDS: PERIOD EVENT: REST
 *		ADDRESS SYMBOL+0xOFFSET (DSO)
 *
 * Nothing is quoted, and COMM, SYMBOL and DSO may hold blanks. A line is untrusted, and ends in a
 * NUL with no blank before it. Results point into it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PERF_SCRIPT_ADDRESS_DIGITS 16 /* at most */
#define PERF_SCRIPT_MAX_COMM_BYTES 64
#define PERF_SCRIPT_MAX_EVENT_BYTES 255

struct perf_script_text {
	const char *start;
	size_t len;
};

struct perf_script_head {
	struct perf_script_text comm, event; /* the second may be empty */
	uint32_t pid, tid; /* or 0 */
	bool is_sample; /* and not a line of --show-mmap-events or the like */
	bool has_time, has_period;
	uint64_t time_us, period;
	const char *rest; /* a tracepoint's arguments, or the frame of a sample without callers */
};

struct perf_script_frame {
	struct perf_script_text address, symbol, dso; /* the last two may be empty */
};

bool perf_script_parse_head(const char *line, struct perf_script_head *out);
bool perf_script_parse_frame(const char *line, struct perf_script_frame *out);
