/*
 * Finds the separate debug files that a binary asks for, by build id and by link. The binary
 * chooses both, so a path is resolved inside the process's root or inside a debug directory, and
 * the binary verifies what is found. The I/O runs in jobs.
 */
#pragma once

#include "binary/binary.h"
#include "proc/root.h"

/* Those of --debug-dir, borrowed. */
struct debug_folders {
	const char *const *paths;
	size_t count;
};

struct debug_policy {
	struct debug_folders folders;
	bool wants_source;
};

struct debug_findings {
	bool is_from_root; /* a file from there was accepted */
	bool is_undecided; /* a stall, a lease or a shortage was in the way, which may pass */
};

/* Looks in root, unless that is NULL, and then in the host's debug directories. path is its own. */
struct debug_findings debug_search(const struct debug_policy *policy, struct binary *binary,
				   const char *path, struct root *root);

/*
 * Looks in debuginfod's cache, and else asks its servers. Only while debuginfod_epoch() is not 0;
 * a file that is slow to arrive is found by a later call.
 */
void debug_search_servers(const struct debug_policy *policy, struct binary *binary,
			  const char *path);
