/* The folders that we fill for weeks. These functions block on the folder's filesystem. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define FOLDER_MODE 0750

/*
 * Makes it, and its parents with FOLDER_MODE, in the group of the user who ran sudo. One that
 * exists is left as it is. Returns 0 or -errno.
 */
int folder_make(const char *path, mode_t mode);

/*
 * How much may be added and still leave that many reserves free for the host, each of 1 GiB or 5%
 * of the filesystem, whichever is less. What matters less leaves more of them, and so stops first.
 * UINT64_MAX if the filesystem does not tell.
 */
uint64_t folder_room_bytes(const char *path, unsigned int reserves);
