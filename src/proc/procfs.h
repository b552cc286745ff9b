/* The process tree, as /proc shows it. A process may vanish at any moment: that is -ESRCH. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

#define PROCFS_NAMESPACE_WARNING \
	"in a PID namespace, the host's other processes are out of sight; to see them, run with hostPID or --pid=host"

struct parentage {
	pid_t pid, parent_pid;
};

struct parentage_list {
	struct parentage *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* With another namespace's /proc, every pid would lead to the wrong process. */
int procfs_check_own(struct error *err);

bool procfs_in_initial_pid_namespace(void);

/* As small_file_read(), of /proc/PID/entry. */
ssize_t procfs_read(pid_t pid, const char *entry, char *text, size_t size);

/* Appends every process, with its parent. */
void procfs_list_processes(struct parentage_list *list);

struct pid_list {
	pid_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* The same without parents, which is much quicker. */
void procfs_list_pids(struct pid_list *list);

void procfs_list_threads(pid_t pid, struct pid_list *list);

/* The CPU on which the thread runs, or last ran. It may wait for an exec of the process. */
int procfs_cpu_of(pid_t pid, pid_t tid);

struct code_extent {
	uint64_t start, end;
};

/* Where the exec put the program's executable segments. Empty if that cannot be read. */
struct code_extent procfs_code_extent(pid_t pid, pid_t tid);

/*
 * How much older than the process its memory may be: it was forked, with no exec, from a parent
 * that runs the same program, and that from its own. It may wait for the program's filesystem.
 */
uint64_t procfs_inherited_age_ns(pid_t pid);

/* The process that the thread belongs to. */
pid_t procfs_owner_of(pid_t tid);

bool procfs_thread_exists(pid_t tid);

/* Whether the thread is blocked, and has left a CPU just that often: then it has not run since. */
bool procfs_still_sleeps(pid_t pid, pid_t tid, uint64_t switch_count);

/* A thread of the process through which its memory can be seen: the leader may have left. */
pid_t procfs_live_thread(pid_t pid);

/*
 * One that is not on its way out, if the process has any. It may wait for an exec of the process.
 */
pid_t procfs_lasting_thread(pid_t pid);
