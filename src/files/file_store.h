/*
 * The files that processes have mapped, each held once however many map it.
 *
 * A file stays open only while it is in use, since it blocks umount. Its tables may stay longer,
 * for the next time the same, unchanged file is opened. Any thread may find, add and release
 * files, and ask for binaries. One thread sweeps, and no other may be using a binary meanwhile.
 */
#pragma once

#include "base/io/foreign_file.h"
#include "binary/binary.h"
#include "files/familiar_files.h"
#include "files/file_tables.h"
#include "files/mapped_file.h"

struct file_store;
struct stored_file;

/* max_table_bytes bounds what the binaries keep from one sweep to the next. */
struct file_store *file_store_new(size_t max_table_bytes, struct debug_folders folders,
				  bool wants_source);

struct mapped_by {
	pid_t pid;
	uint64_t time_ns; /* at which it had the mapping */
	const struct mapping_event *mapping;
};

/* Hears of each file that the store holds, and may outlive the recording as the store does. */
struct file_watcher {
	/*
	 * Called from the job that has found the file for a mapping, so it may read and block.
	 * Returns whether it wants to hear of later mappings too, which costs a job for each.
	 */
	bool (*mapped)(void *context, struct foreign_file *file, const struct mapped_by *by);
	void (*release)(void *context); /* when the store is freed */
	void *context;
};

/* Before any file is added. */
void file_store_watch(struct file_store *store, struct file_watcher watcher);

/* Whether the watcher is to be shown a mapping of the file. */
bool file_store_wants_announcement(const struct file_store *store,
				   const struct stored_file *stored);

/* Shows it one, if so. Blocks: call it from a job. */
void file_store_announce(struct file_store *store, struct stored_file *stored,
			 const struct mapped_by *by);

/* Counted by reference, since a job that was left behind may outlive the recording. */
struct file_store *file_store_hold(struct file_store *store);
void file_store_release(struct file_store *store);

/* The held file that is surely the one mapped at time_ns, now in use; or NULL. Never blocks. */
struct stored_file *file_store_find(struct file_store *store, const struct mapping_event *mapping,
				    uint64_t time_ns);

/* Takes file, just opened for the mapping, and returns its entry, now in use. */
struct stored_file *file_store_add(struct file_store *store, struct foreign_file *file,
				   const struct mapping_event *mapping, enum filesystem_kind kind);

struct familiar_files *file_store_familiar(struct file_store *store);

struct foreign_file *stored_file_contents(const struct stored_file *stored);

void file_store_unuse(struct file_store *store, struct stored_file *stored);

/* False when another open file could leave the rest of the program without a descriptor. */
bool file_store_has_room(struct file_store *store);

/* Good until the next sweep. -ENOEXEC if it is no ELF file; -EIO if it cannot be read. */
int file_store_binary(struct file_store *store, struct stored_file *stored, struct file_user user,
		      struct binary **out);

/* How many files had tables too large to be read, as of the last sweep. */
uint64_t file_store_files_over_limits(const struct file_store *store);

/* Closes the files that are not in use, and drops the least recently used tables over the limit. */
void file_store_sweep(struct file_store *store);

/*
 * The same, every few minutes. It lets go of the code, unwind tables and names that were read, and
 * of all tables of a file whose binary has long not been asked for.
 */
void file_store_expire(struct file_store *store);

/* A sweep that drops that many bytes of tables, or all. Returns whether there were any. */
bool file_store_evict(struct file_store *store, size_t bytes);
