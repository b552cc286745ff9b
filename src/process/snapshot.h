/*
 * A job that reads the mappings of a process whose earlier ones were not seen, and claims their
 * files. It shows the process as it was at finished_ns, which is later than any sample that asks.
 */
#pragma once

#include "process/moved_text.h"

struct snapshot {
	struct job job;
	struct file_store *store;
	pid_t pid;
	uint64_t started_ns;
	bool seeks_moved_text;

	int rc;
	struct regions regions; /* copies of text come last, and replace what they overlap */
	bool is_undecided; /* as in struct moved_text */
	struct file_claim *executable; /* one of the regions', or NULL */
	struct root_id root;
	uint64_t finished_ns;
};

struct snapshot *snapshot_start(struct file_store *store, pid_t pid);

/* One that does not seek moved text, and so has may_be_copy set wherever there could be some. */
struct snapshot *snapshot_start_plain(struct file_store *store, pid_t pid);
