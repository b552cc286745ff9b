#include "proc/rights.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"

#define READING_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)

static void add_groups(struct rights *rights, const char *numbers)
{
	for (char *end;; numbers = end) {
		gid_t group = (gid_t)strtoul(numbers, &end, 10);

		if (end == numbers)
			return;
		vector_push(&rights->groups, group);
	}
}

static int read_status(struct rights *rights, pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	AUTO(fclose) FILE *file = fopen(path, "re");
	AUTO(free) char *line = NULL;

	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		/* Of the four ids, the last is for files. */
		const char *last = strrchr(line, '\t') ?: "";

		if (strncmp(line, "Uid:", 4) == 0) {
			rights->uid = (uid_t)strtoul(last, NULL, 10);
		} else if (strncmp(line, "Gid:", 4) == 0 || strncmp(line, "Groups:", 7) == 0) {
			add_groups(rights, last);
		} else if (strncmp(line, "CapEff:", 7) == 0) {
			/*
			 * Any other user can have them in a namespace, where they count for less.
			 */
			rights->reads_all =
				rights->uid == 0 && strtoull(last, NULL, 16) & READING_CAPABILITIES;
			return 0;
		}
	}
	return -ESRCH;
}

int rights_init(struct rights *rights, pid_t tid)
{
	char path[32];
	struct stat program;

	*rights = (struct rights){ .uid = (uid_t)-1 };
	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	if (read_status(rights, tid) < 0 || stat(path, &program) < 0)
		return -ESRCH;
	return program.st_mode & (S_ISUID | S_ISGID) ? -EPERM : 0;
}

void rights_done(struct rights *rights)
{
	vector_done(&rights->groups);
}

static bool has_acl(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

bool rights_allow(const struct rights *rights, int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return false;
	if (rights->reads_all)
		return true;

	mode_t wanted = S_ISDIR(st.st_mode) ? S_IXOTH : S_IROTH;
	if (st.st_uid == rights->uid)
		return st.st_mode >> 6 & wanted;
	/* With one, the mode says nothing certain of anyone but the owner. */
	if (has_acl(fd))
		return false;
	vector_for_each(group, &rights->groups) {
		if (*group == st.st_gid)
			return st.st_mode >> 3 & wanted;
	}
	return st.st_mode & wanted;
}
