#include "proc/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io/small_file.h"
#include "base/macros.h"

#define FIELDS_FROM_NAME_TO_CODE 24
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_SIGNALED 0x400
#define FIELDS_FROM_NAME_TO_PARENT 2
#define FIELDS_FROM_NAME_TO_FLAGS 7
#define FIELDS_FROM_NAME_TO_START 20
#define FIELDS_FROM_NAME_TO_PENDING 29
#define FIELDS_FROM_NAME_TO_CPU 37
#define MAX_GENERATIONS 64
#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

ssize_t procfs_read(pid_t pid, const char *entry, char *text, size_t size)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, entry);
	return small_file_read(path, text, size);
}

/* The number after a key such as "\nPPid:", or -ESRCH. The name before them has no newline. */
static long number_after(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? strtol(line + strlen(key), NULL, 10) : -ESRCH;
}

static long status_field(pid_t id, const char *key)
{
	char text[4096];

	procfs_read(id, "status", text, sizeof(text));
	return number_after(text, key);
}

int procfs_check_own(struct error *err)
{
	char link[32] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	    strtol(link, NULL, 10) == getpid())
		return 0;
	return error_unfit(
		err, -ESRCH,
		"/proc is missing, or belongs to another PID namespace; mount this one's (unshare --mount-proc, or mount -t proc proc /proc)");
}

bool procfs_in_initial_pid_namespace(void)
{
	struct stat st;

	return stat("/proc/self/ns/pid", &st) < 0 || st.st_ino == INITIAL_PID_NAMESPACE_INODE;
}

static pid_t next_id(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			return id;
	}
	return 0;
}

void procfs_list_processes(struct parentage_list *list)
{
	AUTO(closedir) DIR *directory = opendir("/proc");

	for (pid_t pid; (pid = next_id(directory));) {
		pid_t parent_pid = (pid_t)status_field(pid, "\nPPid:");

		if (parent_pid >= 0)
			vector_push(list, (struct parentage){ pid, parent_pid });
	}
}

void procfs_list_pids(struct pid_list *list)
{
	AUTO(closedir) DIR *directory = opendir("/proc");

	for (pid_t pid; (pid = next_id(directory));)
		vector_push(list, pid);
}

void procfs_list_threads(pid_t pid, struct pid_list *list)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	AUTO(closedir) DIR *directory = opendir(path);
	for (pid_t tid; (tid = next_id(directory));)
		vector_push(list, tid);
}

/* The number in the thread's stat that comes so many fields after its name, or -ESRCH. */
static int64_t stat_field(pid_t pid, pid_t tid, int distance)
{
	char path[64], text[2048] = "";

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
	small_file_read(path, text, sizeof(text));

	const char *field = strrchr(text, ')');
	for (int i = 0; field && i < distance; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoll(field, NULL, 10) : -ESRCH;
}

int procfs_cpu_of(pid_t pid, pid_t tid)
{
	return (int)stat_field(pid, tid, FIELDS_FROM_NAME_TO_CPU);
}

struct code_extent procfs_code_extent(pid_t pid, pid_t tid)
{
	int64_t start = stat_field(pid, tid, FIELDS_FROM_NAME_TO_CODE);
	int64_t end = stat_field(pid, tid, FIELDS_FROM_NAME_TO_CODE + 1);

	return start < 0 || end < start ? (struct code_extent){ 0 }
					: (struct code_extent){ (uint64_t)start, (uint64_t)end };
}

static bool stat_program(pid_t pid, struct stat *st)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return stat(path, st) == 0;
}

uint64_t procfs_inherited_age_ns(pid_t pid)
{
	int64_t own_start = stat_field(pid, pid, FIELDS_FROM_NAME_TO_START), start = own_start;
	struct stat own, theirs;

	if (own_start < 0 || !stat_program(pid, &own))
		return 0;
	for (int i = 0; i < MAX_GENERATIONS; i++) {
		int64_t flags = stat_field(pid, pid, FIELDS_FROM_NAME_TO_FLAGS);

		pid = (pid_t)stat_field(pid, pid, FIELDS_FROM_NAME_TO_PARENT);
		if (flags < 0 || !(flags & PF_FORKNOEXEC) || !stat_program(pid, &theirs) ||
		    own.st_dev != theirs.st_dev || own.st_ino != theirs.st_ino)
			break;

		int64_t their_start = stat_field(pid, pid, FIELDS_FROM_NAME_TO_START);
		start = their_start < 0 ? start : MIN(start, their_start);
	}
	return (uint64_t)(own_start - start) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

pid_t procfs_owner_of(pid_t tid)
{
	return (pid_t)status_field(tid, "\nTgid:");
}

bool procfs_thread_exists(pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", tid);
	return access(path, F_OK) == 0 || errno != ENOENT;
}

bool procfs_still_sleeps(pid_t pid, pid_t tid, uint64_t switch_count)
{
	char path[64], text[16384];

	/* The state says "sleeping" a moment early. This file waits until it is off its CPU. */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", pid, tid);
	small_file_read(path, text, sizeof(text));
	if (strcmp(text, "running") == 0)
		return false;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", pid, tid);
	small_file_read(path, text, sizeof(text));

	long voluntary = number_after(text, "\nvoluntary_ctxt_switches:");
	long other = number_after(text, "\nnonvoluntary_ctxt_switches:");
	return voluntary >= 0 && other >= 0 && (uint64_t)(voluntary + other) == switch_count &&
	       !strstr(text, "\nState:\tR");
}

static bool has_memory(pid_t tid)
{
	char path[32], first;

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	return readlink(path, &first, 1) > 0;
}

pid_t procfs_live_thread(pid_t pid)
{
	char path[32];

	if (has_memory(pid))
		return pid;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	AUTO(closedir) DIR *directory = opendir(path);
	for (pid_t tid; (tid = next_id(directory));) {
		if (has_memory(tid))
			return tid;
	}
	return -ESRCH;
}

/* When a process ends, its other threads get a SIGKILL, and a flag once they have taken that. */
static bool is_ending(pid_t pid, pid_t tid)
{
	int64_t pending = stat_field(pid, tid, FIELDS_FROM_NAME_TO_PENDING);
	int64_t flags = stat_field(pid, tid, FIELDS_FROM_NAME_TO_FLAGS);

	return pending < 0 || flags < 0 || pending & 1 << (SIGKILL - 1) ||
	       flags & (PF_EXITING | PF_SIGNALED);
}

pid_t procfs_lasting_thread(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	AUTO(closedir) DIR *directory = opendir(path);
	for (pid_t tid; (tid = next_id(directory));) {
		if (!is_ending(pid, tid))
			return tid;
	}
	return -ESRCH;
}
