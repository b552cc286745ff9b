/*
 * What a process may read, for a path that it has only named: we may read more than it does. This
 * goes by modes, errs towards no, and knows nothing of security modules. Call it from a job.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/vector.h"

struct rights {
	uid_t uid; /* ids are in our user namespace, as stat() gives them */
	VECTOR(gid_t) groups;
	bool reads_all;
};

/* -EPERM for a setuid or setgid program, which any process may have become since it was seen. */
int rights_init(struct rights *rights, pid_t tid);
void rights_done(struct rights *rights);

static inline void auto_rights_done(struct rights *rights)
{
	rights_done(rights);
}

/* Whether it may search that folder, or read that file. O_PATH will do. */
bool rights_allow(const struct rights *rights, int fd);
