/* A process as it sees itself, inside its namespaces. It reads /proc: call it from a job. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct inner_view {
	pid_t ns_pid; /* what its getpid() returns */
	uid_t real_uid, file_uid; /* in our user namespace, as stat() gives owners */
	uint64_t age_ns; /* too high by up to a clock tick */
	int root_fd; /* for in_root_find(); the caller closes it */
};

/* Returns -ESRCH if the process has ended. */
int inner_view_open(pid_t pid, struct inner_view *out);
