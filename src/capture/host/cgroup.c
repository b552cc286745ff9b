#include "capture/host/cgroup.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/io/small_file.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

DEFINE_AUTO(FILE *, endmntent)
DEFINE_AUTO(FTS *, fts_close)

/* One line of /proc/self/cgroup. */
struct membership {
	uint32_t hierarchy;
	char *controllers, *path;
};

static bool next_membership(char **text, struct membership *out)
{
	char *line = strsep(text, "\n");

	if (!line)
		return false;
	out->hierarchy = (uint32_t)strtoul(strsep(&line, ":"), NULL, 10);
	out->controllers = strsep(&line, ":");
	out->path = line;
	return line != NULL;
}

/* Nothing but its controllers ties a v1 mount to the number of its hierarchy. */
static int hierarchy_of_mount(const struct mntent *mount)
{
	char text[8192], *rest = text;
	struct membership member;

	small_file_read("/proc/self/cgroup", text, sizeof(text));
	while (next_membership(&rest, &member)) {
		if (member.hierarchy && hasmntopt(mount, strsep(&member.controllers, ",")))
			return (int)member.hierarchy;
	}
	return -ENOENT;
}

static int hierarchy_of_device(dev_t device)
{
	AUTO(endmntent) FILE *mounts = setmntent("/proc/self/mounts", "re");
	char text[2 * PATH_MAX];
	struct mntent mount;
	struct stat st;

	while (mounts && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (strcmp(mount.mnt_type, "cgroup") == 0 && stat(mount.mnt_dir, &st) == 0 &&
		    st.st_dev == device)
			return hierarchy_of_mount(&mount);
	}
	return -ENOENT;
}

static bool resolve_directory(const char *path, struct cgroup_filter *out)
{
	struct statfs fs;
	struct stat st;

	if (statfs(path, &fs) < 0 || stat(path, &st) < 0 || !S_ISDIR(st.st_mode) ||
	    (fs.f_type != CGROUP2_SUPER_MAGIC && fs.f_type != CGROUP_SUPER_MAGIC))
		return false;

	int hierarchy = fs.f_type == CGROUP2_SUPER_MAGIC ? 0 : hierarchy_of_device(st.st_dev);
	*out = (struct cgroup_filter){ .id = st.st_ino, .hierarchy = (uint32_t)hierarchy };
	return hierarchy >= 0;
}

/* To free; or NULL. */
static char *find_directory(const char *path, struct cgroup_filter *out)
{
	static const char *const hierarchies[] = {
		"", "unified", "systemd", "cpu", "memory", "pids"
	};

	if (resolve_directory(path, out))
		return xstrdup(path);
	for (size_t i = 0; *path && i < ARRAY_SIZE(hierarchies); i++) {
		AUTO(free) char *full = xasprintf(CGROUP_ROOT "/%s/%s", hierarchies[i], path);

		if (resolve_directory(full, out))
			return TAKE(full);
	}
	return NULL;
}

int cgroup_resolve(const char *path, struct cgroup_filter *out, struct error *err)
{
	AUTO(free) char *directory = find_directory(path, out);

	return directory
		       ? 0
		       : error_usage(
				 err, -ENOENT,
				 "--cgroup %s: no such cgroup; give a directory under " CGROUP_ROOT,
				 path);
}

void cgroup_add_processes(const char *path, struct table *pids)
{
	AUTO(free) char *directory = find_directory(path, &(struct cgroup_filter){ 0 });
	AUTO(fts_close)
	FTS *tree =
		directory ? fts_open((char *[]){ directory, NULL },
				     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL)
			  : NULL;

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (strcmp(entry->fts_name, "cgroup.procs") != 0)
			continue;

		AUTO(fclose) FILE *file = fopen(entry->fts_path, "re");
		for (char line[32]; file && fgets(line, sizeof(line), file);)
			table_insert(pids, &(pid_t){ (pid_t)strtol(line, NULL, 10) }, NULL);
	}
}

static uint64_t tightest_limit(const char *mount, char *path, const char *file)
{
	uint64_t limit = UINT64_MAX;

	for (;;) {
		AUTO(free) char *full = xasprintf("%s%s/%s", mount, path, file);
		uint64_t own = (uint64_t)small_file_number(full, -1);
		char *slash = strrchr(path, '/');

		limit = MIN(limit, own);
		if (!slash)
			return limit;
		*slash = '\0';
	}
}

uint64_t cgroup_own_memory_limit(void)
{
	char text[8192], *rest = text;
	struct membership member;
	uint64_t limit = UINT64_MAX;

	small_file_read("/proc/self/cgroup", text, sizeof(text));
	while (next_membership(&rest, &member)) {
		if (strcmp(member.controllers, "memory") == 0)
			return tightest_limit(CGROUP_ROOT "/memory", member.path,
					      "memory.limit_in_bytes");
		if (member.hierarchy == 0)
			limit = tightest_limit(CGROUP_ROOT, member.path, "memory.max");
	}
	return limit;
}
