/*
 * What has been parsed of one file. All processes share one binary, which takes debug files only
 * from the host and debuginfod. A debug file in a process's own root may be forged, so it goes into
 * a binary that serves that root alone, as does split DWARF. It belongs to one thread, and starts
 * zeroed.
 */
#pragma once

#include "files/debug_search.h"

/* Of a search that found nothing. The pauses double, and only a sample starts the next. */
struct search_again {
	uint64_t due_ns, pause_ns; /* 0 if there is no need */
};

struct root_view {
	struct root *root;
	uint32_t path_hash; /* a link is sought beside the path, and a file can have many */
	struct binary *binary; /* NULL if the root has nothing to add */
	struct search_again again;
};

struct file_tables {
	struct binary *shared;
	bool is_not_elf, lacks_debug_file, may_be_split;
	struct search_again again; /* on the host */
	uint64_t asked_epoch; /* debuginfod's, when it was last asked */
	VECTOR(struct root_view) views;
};

/* Who asks for a file's binary. */
struct file_user {
	const char *path;
	uint32_t path_hash;
	struct root *root; /* may be NULL */
};

/* -ENOEXEC if it is no ELF file; -EIO if it cannot be read. */
int file_tables_binary(struct file_tables *tables, struct foreign_file *file,
		       const struct debug_policy *policy, struct file_user user,
		       struct binary **out);

/* A view holds its debug file open. This drops all of them, or those whose root is gone. */
void file_tables_drop_views(struct file_tables *tables, bool all);

bool file_tables_have_debug_file(const struct file_tables *tables);

size_t file_tables_memory_bytes(const struct file_tables *tables);

/* Leaves it empty, to be used again. */
void file_tables_done(struct file_tables *tables);

void file_tables_trim(struct file_tables *tables, enum trim trim);
