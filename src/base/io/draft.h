/*
 * The one way in which we put a file in place: it is written as a draft, and gets its name at one
 * stroke. Whatever had that name is never opened, so a link there is replaced and not followed,
 * and the folder may be one that others control.
 *
 * Where the filesystem allows it, a draft has no name, so that even a kill leaves nothing behind.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct draft {
	int dir_fd; /* borrowed */
	char name[32]; /* empty unless the unfinished file has one */
};

/* Returns the descriptor to write to, which the caller closes, or -errno. The umask applies. */
int draft_open(struct draft *draft, int dir_fd, mode_t mode);

int draft_publish(struct draft *draft, int fd, const char *name);

/* Does nothing to one that is zeroed or published. */
void draft_discard(struct draft *draft);

/* All of the above, without a sync. Returns 0, or -errno with the folder as it was. */
int draft_write(int dir_fd, const char *name, const void *bytes, size_t len, mode_t mode);

/* Removes that entry of the folder if it is a draft that a killed process has left. */
void draft_remove_if_abandoned(int dir_fd, const char *name);
