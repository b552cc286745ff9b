/*
 * The files of a spool: one for each part, by a number that counts up. Each call may block on the
 * filesystem for ever. A folder belongs to one thread.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/memory_stream.h"

struct spool_folder {
	char *path;
	bool leaves_room; /* on the disk, for the host */
	int fd; /* or -1 */
	uint64_t next_number;
};

struct stored_part {
	uint64_t number;
	size_t len;
};

struct stored_parts {
	struct stored_part *items; /* as in VECTOR(), whose macros apply */
	size_t count, capacity;
};

/* False before it is opened, and once it has been removed or replaced. */
bool spool_folder_is_in_place(const struct spool_folder *folder);

/* Makes it if need be, locks it, and lists what it holds, oldest first. */
int spool_folder_open(struct spool_folder *folder, struct stored_parts *found, struct error *err);
void spool_folder_done(struct spool_folder *folder);

int spool_folder_write(struct spool_folder *folder, const void *bytes, size_t len, uint64_t *number,
		       struct error *err);

/* -EBADMSG if it is damaged. -ENOTSUP, with a warning, if a later release has written it. */
int spool_folder_read(const struct spool_folder *folder, struct stored_part part, uint8_t **out);

void spool_folder_remove(const struct spool_folder *folder, uint64_t number);
