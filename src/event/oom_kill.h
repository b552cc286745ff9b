/* What is known of a process that the OOM killer has chosen, as of that moment. */
#pragma once

#include <stdint.h>

struct oom_kill {
	uint64_t resident_bytes; /* or 0 */
	/*
	 * Of its memory cgroup and those above, the nearest to its limit; without any limit, its
	 * own. The path starts at the host's root. NULL if it is not known.
	 */
	const char *cgroup;
	uint64_t used_bytes, limit_bytes; /* of that cgroup; 0 without a limit */
};
