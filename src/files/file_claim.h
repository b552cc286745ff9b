/*
 * One mapping's claim on its file: a job that opens the file while the process is still there,
 * and keeps it in use for as long as an event or an address space refers to the claim.
 */
#pragma once

#include "base/threads/job.h"
#include "files/file_store.h"

struct file_claim {
	struct job job; /* counts the references */
	struct file_store *store;
	pid_t pid;
	uint64_t time_ns;
	struct mapping_event mapping;
	struct shared_fd *root; /* set for a last try, when the process is gone */

	uint32_t path_hash, memory_bytes;
	atomic_uint_fast64_t remapped_ns; /* when something else first took its range, or 0 */

	struct stored_file *file;
	uint64_t opened_ns; /* 0 if the file is known to be older than the mapping */
	int rc;
	bool found_at_once; /* set before the claim is shared */
	bool is_unselected; /* the lookahead's: an exec may yet select its process */
	atomic_bool is_put_off; /* until its process is sampled, or turns out to last */
	atomic_uint_fast64_t resumed_ns; /* when that ended, or 0 */

	/* Under a lock. */
	bool settled, tried_root;
	bool knows_origin, is_from_first_root;
	struct file_claim *retry; /* after a stall or a shortage, which may pass, or in the root */
	uint64_t next_retry_ns;

	char path[];
};

/* Whether the mapping has something to open. */
bool file_claim_is_needed(const struct mapping_event *mapping);

/* If eager, takes the file from the store, where that is held. Opening it waits for a need. */
struct file_claim *file_claim_new(struct file_store *store, pid_t pid,
				  const struct mapping_event *mapping, uint64_t time_ns,
				  bool eager);

/* For a job that has opened the file itself. It blocks. */
struct file_claim *file_claim_of_open_file(struct file_store *store, pid_t pid,
					   const struct mapping_event *mapping,
					   struct foreign_file *file, enum filesystem_kind kind);

/* Starts to open the file, unless that has been done. None of these three blocks. */
void file_claim_start(struct file_claim *claim);

/* The same, but puts off a familiar file. Returns whether the file is a strange one. */
bool file_claim_start_if_urgent(struct file_claim *claim);

/* Starts it if it has been put off. */
void file_claim_resume(struct file_claim *claim);

/* Waits for the file, up to a job's deadline. -ENOEXEC if it is no ELF file. root may be NULL. */
int file_claim_binary(struct file_claim *claim, struct root *root, struct binary **out);

/*
 * For a process that has changed its root: whether the mapping's path leads to its very file in
 * the first one, and not by way of the other, which may be NULL. Waits for a job, the first time.
 */
bool file_claim_is_from(struct file_claim *claim, struct root *first_root, struct root *root);

/* Waits until the file has been opened and announced, up to a job's deadline or limit_ns. */
void file_claim_wait(struct file_claim *claim, uint64_t limit_ns);

/* Whether it has been opened by now, and the store's watcher wants to hear of other mappings. */
bool file_claim_is_watched(const struct file_claim *claim);

/* Whether the store's watcher has seen the file, and wants to hear no more of it. */
bool file_claim_is_dismissed(const struct file_claim *claim);

/* NULL unless the file has been opened by now. */
const struct file_identity *file_claim_identity(const struct file_claim *claim);

/* To free. Without the " (deleted)" that the kernel adds, unless that is part of the name. */
char *file_claim_path(const struct file_claim *claim);

/* These three take NULL. */
void file_claim_prefetch(const struct file_claim *claim);
struct file_claim *file_claim_hold(struct file_claim *claim);
void file_claim_release(struct file_claim *claim);
DEFINE_AUTO(struct file_claim *, file_claim_release)
