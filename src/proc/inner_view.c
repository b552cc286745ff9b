#include "proc/inner_view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "proc/in_root.h"
#include "proc/procfs.h"

#define START_TIME_FIELD 22

/* Of a line of numbers, the last. */
static long last_number(const char *line)
{
	const char *tab = strrchr(line, '\t');

	return tab ? strtol(tab, NULL, 10) : -1;
}

/* Line by line, since the list of groups in between can be very long. */
static int read_ids(pid_t pid, struct inner_view *view)
{
	char path[32], line[512];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	AUTO(fclose) FILE *file = fopen(path, "re");
	if (!file)
		return errno == ENOENT ? -ESRCH : -errno;

	bool has_uids = false;
	view->ns_pid = pid; /* a kernel without PID namespaces has no NStgid */
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, "Uid:", 4) == 0) {
			view->real_uid = (uid_t)strtoul(line + 4, NULL, 10);
			view->file_uid = (uid_t)last_number(line);
			has_uids = true;
		} else if (strncmp(line, "NStgid:", 7) == 0) {
			view->ns_pid = (pid_t)last_number(line);
			break;
		}
	}
	return has_uids && view->ns_pid > 0 ? 0 : -ESRCH;
}

static int read_age(pid_t pid, struct inner_view *view)
{
	char text[1024];
	ssize_t len = procfs_read(pid, "stat", text, sizeof(text));

	if (len < 0)
		return len == -ENOENT ? -ESRCH : (int)len;

	/* The second field is the name, which may hold spaces and brackets. */
	const char *field = strrchr(text, ')');
	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -ESRCH;

	uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	view->age_ns = clock_read_ns(CLOCK_BOOTTIME) - strtoull(field, NULL, 10) * tick_ns;
	return 0;
}

int inner_view_open(pid_t pid, struct inner_view *out)
{
	pid_t tid = procfs_live_thread(pid);
	if (tid < 0)
		return tid;

	AUTO(close) int root_fd = in_root_open_root(tid);
	if (root_fd < 0)
		return root_fd == -ENOENT ? -ESRCH : root_fd;

	/* The age comes last, so that it shows if the pid has changed hands meanwhile. */
	int rc = read_ids(pid, out);
	if (rc == 0)
		rc = read_age(pid, out);
	if (rc == 0)
		out->root_fd = TAKE_FD(root_fd);
	return rc;
}
