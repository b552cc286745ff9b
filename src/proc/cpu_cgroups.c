#include "proc/cpu_cgroups.h"

#include <dirent.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/io/small_file.h"
#include "base/vector.h"
#include "proc/membership.h"
#include "proc/procfs.h"

struct directories {
	char **items; /* as in VECTOR() */
	size_t count, capacity;
};

/* Within text, and "" for the root; or NULL. A controller is in v2 only if it is not in v1. */
static char *find_cpu_line(char *text, bool *is_v1)
{
	char *found = NULL;

	*is_v1 = false;
	for (char *rest = text; rest && !*is_v1;) {
		char *path = strsep(&rest, "\n");

		strsep(&path, ":");

		char *controllers = strsep(&path, ":");
		if (!path || path[0] != '/')
			continue;

		bool is_v2 = !*controllers;
		while (controllers && !*is_v1)
			*is_v1 = strcmp(strsep(&controllers, ","), "cpu") == 0;
		if (is_v2 || *is_v1)
			found = path[1] ? path : path + 1;
	}
	return found;
}

static char *find_mount(bool is_v1)
{
	static const char *const roots[] = { "/proc/1/root", "" };
	static const struct {
		const char *path;
		bool is_v1;
	} places[] = { { "/sys/fs/cgroup/cpu", true },
		       { "/sys/fs/cgroup", false },
		       { "/sys/fs/cgroup/unified", false } };

	for (size_t root = 0; root < ARRAY_SIZE(roots); root++) {
		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			AUTO(free) char *path = xasprintf("%s%s", roots[root], places[i].path);
			struct statfs fs;

			if (places[i].is_v1 == is_v1 && statfs(path, &fs) == 0 &&
			    fs.f_type == (is_v1 ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC))
				return TAKE(path);
		}
	}
	return NULL;
}

/* Returns false if there was no room for all. */
static bool list_children(const char *directory, struct directories *list)
{
	DIR *entries = opendir(directory);
	bool has_room = true;

	for (const struct dirent *entry; entries && has_room && (entry = readdir(entries));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		has_room = list->count < CPU_CGROUPS_MAX_VISITS;
		if (has_room)
			vector_push(list, xasprintf("%s/%s", directory, entry->d_name));
	}
	if (entries)
		closedir(entries);
	return has_room;
}

bool cpu_cgroups_for_each(const char *mount,
			  bool (*visit)(void *context, const char *directory, ino_t inode),
			  void *context)
{
	struct directories list = { 0 };
	bool goes_on = true, has_all = true;

	vector_push(&list, xstrdup(mount));
	for (size_t i = 0; i < list.count; i++) {
		AUTO(free) char *directory = list.items[i];
		struct stat st;

		if (!goes_on || stat(directory, &st) < 0)
			continue;
		goes_on = visit(context, directory, st.st_ino);
		if (st.st_nlink != 2) /* which says that it has no children */
			has_all &= list_children(directory, &list);
	}
	vector_done(&list);
	return goes_on && has_all;
}

static bool holds_us(const char *directory)
{
	AUTO(free) char *path = xasprintf("%s/cgroup.procs", directory);
	AUTO(fclose) FILE *file = fopen(path, "re");
	pid_t own = getpid();

	for (char line[32]; file && fgets(line, sizeof(line), file);) {
		if (strtol(line, NULL, 10) == own)
			return true;
	}
	return false;
}

static bool look_for_us(void *context, const char *directory, ino_t inode)
{
	struct cpu_cgroups *cgroups = context;

	if (holds_us(directory))
		cgroups->anchor = xstrdup(directory + strlen(cgroups->mount));
	return !cgroups->anchor;
}

/* Moves the anchor up for as long as both ways name the same directory. */
static void raise_anchor(struct cpu_cgroups *cgroups)
{
	for (;;) {
		char *ours = strrchr(cgroups->anchor, '/');
		char *theirs = strrchr(cgroups->anchor_in_proc, '/');

		if (!ours || !theirs || strcmp(ours, theirs) != 0)
			return;
		*ours = *theirs = '\0';
	}
}

bool cpu_cgroups_init(struct cpu_cgroups *cgroups)
{
	char text[MEMBERSHIP_TEXT_BYTES];
	bool is_v1;

	small_file_read("/proc/self/cgroup", text, sizeof(text));

	const char *own = find_cpu_line(text, &is_v1);
	*cgroups = (struct cpu_cgroups){ .mount = own ? find_mount(is_v1) : NULL };
	if (!cgroups->mount)
		return false;

	AUTO(free) char *usual = xasprintf("%s%s", cgroups->mount, own);
	if (look_for_us(cgroups, usual, 0))
		cpu_cgroups_for_each(cgroups->mount, look_for_us, cgroups);
	if (!cgroups->anchor) {
		cpu_cgroups_done(cgroups);
		return false;
	}
	cgroups->anchor_in_proc = xstrdup(own);
	raise_anchor(cgroups);
	return true;
}

void cpu_cgroups_done(struct cpu_cgroups *cgroups)
{
	free(TAKE(cgroups->mount));
	free(TAKE(cgroups->anchor));
	free(TAKE(cgroups->anchor_in_proc));
}

/* What follows those whole names at the start of path, or NULL. */
static const char *after(const char *path, const char *start)
{
	size_t len = strlen(start);

	return strncmp(path, start, len) == 0 && (!path[len] || path[len] == '/') ? path + len
										  : NULL;
}

char *cpu_cgroups_parse(const struct cpu_cgroups *cgroups, char *text)
{
	bool is_v1;
	const char *line = find_cpu_line(text, &is_v1);
	const char *rest = line ? after(line, cgroups->anchor_in_proc) : NULL;
	AUTO(free) char *start = xstrdup(cgroups->anchor);

	for (; rest && after(rest, "/.."); rest += strlen("/..")) {
		char *slash = strrchr(start, '/');

		if (!slash)
			return NULL;
		*slash = '\0';
	}
	return rest ? xasprintf("%s%s", start, rest) : NULL;
}

char *cpu_cgroups_path_of(const struct cpu_cgroups *cgroups, pid_t pid)
{
	char text[MEMBERSHIP_TEXT_BYTES];
	ssize_t len = procfs_read(pid, "cgroup", text, sizeof(text));

	/* A path that is cut short may be another cgroup's. */
	return len > 0 && (size_t)len < sizeof(text) - 1 ? cpu_cgroups_parse(cgroups, text) : NULL;
}
