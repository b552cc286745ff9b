/*
 * A file that another process controls, read piece by piece into a private, sparse copy.
 *
 * The file may shrink, change or stall at any time, so it is never mapped: each piece is read
 * by a job with a deadline, and is kept only if the file is still the one that was opened.
 * After a change, and during a stall, the pieces read before stay good and all others fail.
 * A failed read goes to the thread's read_scope. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/io/read_scope.h"
#include "base/macros.h"

#define FOREIGN_FILE_MAX_BYTES (16 * GIB)

struct foreign_file;

/* Equal for two opens of the same, unchanged file. Has no padding. */
struct file_identity {
	uint64_t device, inode, size, mtime_ns, ctime_ns;
	uint64_t head_hash; /* of the first 4 KiB, which in an ELF file hold the build id */
};

/* Takes fd, a regular file open for reading, also on failure. Blocks: call it from a job. */
int foreign_file_new(int fd, struct foreign_file **out);

/* Remembers more of its contents, to tell a later write from a touch. Blocks, the first time. */
void foreign_file_seal(struct foreign_file *file);

/* False if it had been deleted when it was opened. */
bool foreign_file_had_links(const struct foreign_file *file);

/*
 * A second reader of an open file, with a copy of its own, for use within a job: it reads on the
 * calling thread, and blocks. It is short-lived, so a limit of 12 MiB replaces the memory budget.
 */
struct foreign_file *foreign_file_for_job(struct foreign_file *file);

/* A copy of bytes, behind the same interface. */
struct foreign_file *foreign_file_from_memory(const void *bytes, size_t size);

struct foreign_file *foreign_file_hold(struct foreign_file *file);
void foreign_file_release(struct foreign_file *file);
DEFINE_AUTO(struct foreign_file *, foreign_file_release)

const struct file_identity *foreign_file_identity(const struct foreign_file *file);
uint64_t foreign_file_size(const struct foreign_file *file);

/*
 * Those bytes, read first if need be, or a failed cursor. They keep their address until the
 * file is released. The caller caps len, since it costs that much memory.
 */
struct cursor foreign_file_read(struct foreign_file *file, uint64_t offset, uint64_t len);

/*
 * The whole copy, for libelf's elf_memory(): writable, and zero wherever nothing has been read.
 * NULL if there is no room for it.
 */
void *foreign_file_image(struct foreign_file *file);

/*
 * The work that files may still cost the calling thread, at first without end. Its unit is a byte
 * that is read for the first time. A read or a table that needs more than is left fails.
 */
void foreign_file_allow_work(uint64_t work);
uint64_t foreign_file_work_left(void);

/* Asks the memory budget for a table made from a file. A refusal counts as a failed read. */
bool foreign_file_may_derive(size_t bytes);

/* Threads that share files each take a number below 8, so that none discards what another reads. */
void foreign_file_set_reader(unsigned int number);

/* Gives back the memory of the pieces that lie wholly in the range. They can be read again. */
void foreign_file_discard(struct foreign_file *file, uint64_t offset, uint64_t len);

/* The same whoever has read them. No other thread may be using any. */
void foreign_file_empty(struct foreign_file *file, uint64_t offset, uint64_t len);

size_t foreign_file_memory_bytes(const struct foreign_file *file);

/* Lets go of the descriptor, so that the filesystem can be unmounted. Never blocks. */
void foreign_file_close(struct foreign_file *file);

/* Moves the descriptor of twin, a later open with the same identity, to file if it has none. */
void foreign_file_adopt(struct foreign_file *file, struct foreign_file *twin);

/* Whether it is open and unchanged. Blocks, unless the filesystem keeps inodes in memory. */
bool foreign_file_is_current(struct foreign_file *file);
