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
	bool is_lacking; /* one that is wanted was not */
};

/* Looks in root, unless that is NULL, and then in the host's debug directories. path is its own. */
struct debug_findings debug_search(const struct debug_policy *policy, struct binary *binary,
				   const char *path, struct root *root);

/*
 * For a binary that a saved profile tells of: its debug file, or a copy of it, from the host or
 * else from debuginfod. Both strings are untrusted. NULL if there is none with that build id.
 */
struct binary *debug_search_stand_in(const struct debug_policy *policy, const char *build_id,
				     const char *path);

struct debug_judge {
	int (*offer)(void *context, struct foreign_file *file); /* 0 if it is the one */
	void *context;
};

/*
 * Looks in the same places for a file of another kind, as if link were the binary's. Returns 0;
 * -EAGAIN if a stall, a lease or a shortage was in the way; else the judge's last error, or -ENOENT
 * if it was offered nothing.
 */
int debug_search_link(const struct debug_policy *policy, struct debug_judge judge, const char *link,
		      const char *path, struct root *root);

/*
 * Looks in debuginfod's cache, and else asks its servers. Only while debuginfod_epoch() is not 0;
 * a file that is slow to arrive is found by a later call.
 */
void debug_search_servers(const struct debug_policy *policy, struct binary *binary,
			  const char *path);
