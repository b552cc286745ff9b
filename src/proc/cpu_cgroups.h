/*
 * The hierarchy of cgroups, v1 or v2, that has the cpu controller.
 *
 * A pod's own mount holds only its own cgroup, so that of process 1 is preferred. In a cgroup
 * namespace, /proc gives paths from the namespace's root, such as "/../../other". So this finds the
 * directory that lists our own process, and goes from there. The paths that it gives start at the
 * mount, and their names may be any process's choice. These calls may wait for the kernel's lock
 * on cgroups.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CPU_CGROUPS_MAX_VISITS 16384

/* One directory in two ways. Neither has a slash at its end, so a root is "". */
struct cpu_cgroups {
	char *mount;
	char *anchor; /* from the mount */
	char *anchor_in_proc;
};

/* False, and zeroed, if it is not mounted or we are not in it. */
bool cpu_cgroups_init(struct cpu_cgroups *cgroups);
void cpu_cgroups_done(struct cpu_cgroups *cgroups);

/* The cgroup that pid is in, from malloc(); or NULL if that is gone, or outside the mount. */
char *cpu_cgroups_path_of(const struct cpu_cgroups *cgroups, pid_t pid);
/* The same for the text of /proc/PID/cgroup, which it overwrites. */
char *cpu_cgroups_parse(const struct cpu_cgroups *cgroups, char *text);

/* Goes on while visit returns true. Returns whether it has visited all. */
bool cpu_cgroups_for_each(const char *mount,
			  bool (*visit)(void *context, const char *directory, ino_t inode),
			  void *context);
