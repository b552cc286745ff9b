/*
 * The parts that wait for one server, within a bound.
 *
 * A part starts in memory, and a thread of the spool's own moves it to a file and back. No call
 * here touches the disk, so a folder that hangs holds up only the parts that are in it. Any thread
 * may call.
 */
#pragma once

#include "agent/push/spool_file.h"
#include "base/error.h"

struct spool_options {
	const char *path; /* NULL for memory alone */
	bool is_chosen; /* by the user; or else it need not work, and leaves room on the disk */
	uint64_t disk_bytes, memory_bytes;
	int wake_fd; /* a borrowed eventfd, which is told when there may be more to borrow */
};

struct spool_stats {
	uint64_t parts, bytes, parts_in_memory;
	uint64_t evicted, damaged, write_failures;
	bool has_folder;
};

struct spool;

/* Takes up what the folder holds. If that does not answer soon, it goes on without. */
int spool_open(const struct spool_options *options, struct spool **out, struct error *err);

/* No part may be on loan. */
void spool_free(struct spool *spool);
DEFINE_AUTO(struct spool *, spool_free)

/* With memory full, it waits for the disk until deadline_ns, and then evicts the oldest. */
void spool_add(struct spool *spool, struct spooled_part part, uint64_t deadline_ns);

/* The sender's notes on a part, which start zeroed. */
struct part_history {
	uint64_t due_ns; /* it is not lent before */
	uint64_t taken_by_last_failure; /* how many other parts the server had taken */
	unsigned int failures, own_failures, strikes;
};

struct spool_loan {
	struct spool_entry *entry;
	struct spooled_part part;
	struct part_history history;
};

/*
 * Lends a part that is due: one that has never failed, if there is one. -EINPROGRESS means that one
 * is being read. -ENOENT means that none is due before *due_ns, which is UINT64_MAX if none waits.
 */
int spool_borrow(struct spool *spool, bool only_new, struct spool_loan *loan, uint64_t *due_ns);

/* Each ends a loan. A part that is put back keeps its history, and goes behind all others. */
void spool_put_back(struct spool *spool, const struct spool_loan *loan);
void spool_remove(struct spool *spool, const struct spool_loan *loan);

/* Tries to bring all parts to the disk, and waits for that until the deadline. */
void spool_flush(struct spool *spool, uint64_t deadline_ns);

struct spool_stats spool_stats(struct spool *spool);
