/* Who is at the other end of a TCP connection within this host. */
#pragma once

#include <sys/types.h>

/* The user who made the peer's socket. -ENOENT if that is not in our network namespace. */
int local_peer_uid(int fd, uid_t *uid);
