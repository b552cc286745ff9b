#include "files/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "proc/in_root.h"
#include "proc/maps.h"

/* File times come from a clock that lags by up to a tick. */
#define FILE_CLOCK_LAG_NS (20 * NS_PER_MS)

struct search {
	const struct mapping_event *wanted;
	struct mapping_event found; /* without its path */
};

bool mapped_file_predates(uint64_t ctime_ns, uint64_t time_ns)
{
	uint64_t age_ns = clock_now_ns() - time_ns;

	return ctime_ns < clock_read_ns(CLOCK_REALTIME) - age_ns - FILE_CLOCK_LAG_NS;
}

static enum filesystem_kind filesystem_of(int fd)
{
	struct statfs fs;

	if (fstatfs(fd, &fs) < 0)
		return FILESYSTEM_OTHER;
	switch ((uint32_t)fs.f_type) {
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case SQUASHFS_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
		return FILESYSTEM_LOCAL;
	case OVERLAYFS_SUPER_MAGIC:
	case BTRFS_SUPER_MAGIC:
		return FILESYSTEM_LAYERED;
	default:
		return FILESYSTEM_OTHER;
	}
}

/* From outside a chroot, a path has more in front. */
static bool path_ends_with(const char *ours, const char *theirs)
{
	size_t our_len = maps_path_len(ours), their_len = maps_path_len(theirs);

	return our_len >= their_len && memcmp(ours + our_len - their_len, theirs, their_len) == 0;
}

static bool has_path(int fd, const char *path)
{
	char link[32], target[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target) - 1) > 0 && path_ends_with(target, path);
}

static bool has_numbers(const struct stat *st, const struct mapping_event *mapping)
{
	return st->st_dev == mapping->device && st->st_ino == mapping->inode;
}

/* The kernel's own link to whatever is mapped at exactly that range now. */
static int find_through_link(const struct mapping_event *range, const struct mapping_event *mapping)
{
	char path[80];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, range->tid,
		 range->start, range->end);
	AUTO(close) int fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (has_numbers(&st, mapping))
		return TAKE_FD(fd);

	bool numbers_tell = mapping->inode && filesystem_of(fd) == FILESYSTEM_LOCAL;
	return !numbers_tell && has_path(fd, mapping->path) ? TAKE_FD(fd) : -ESTALE;
}

static int find_by_path(int root_fd, const struct mapping_event *mapping, struct stat *st)
{
	AUTO(close) int fd = root_fd < 0 ? root_fd : in_root_find(root_fd, mapping->path);

	if (fd < 0)
		return fd;
	return fstat(fd, st) < 0 ? -errno : TAKE_FD(fd);
}

static bool note_if_wanted(void *context, const struct mapping_event *mapping)
{
	struct search *search = context;
	const struct mapping_event *wanted = search->wanted;

	if (mapping->end > wanted->start && mapping->start < wanted->end &&
	    mapping->start - mapping->file_offset == wanted->start - wanted->file_offset &&
	    (mapping->inode == wanted->inode || path_ends_with(mapping->path, wanted->path))) {
		search->found = *mapping;
		search->found.path = NULL;
		return false;
	}
	return mapping->start < wanted->end;
}

/* The range may have been split or merged, the thread may have left, or the link be forbidden. */
static int find_in_live_process(pid_t pid, const struct mapping_event *mapping)
{
	struct search search = { .wanted = mapping };
	struct stat st = { 0 };

	if (maps_read(pid, note_if_wanted, &search) < 0 || !search.found.end)
		return -ESRCH;

	int linked_fd = find_through_link(&search.found, mapping);
	if (linked_fd >= 0)
		return linked_fd;

	/*
	 * The mapping keeps its inode in use, so no other file in that filesystem has the number.
	 */
	AUTO(close) int root_fd = in_root_open_root(search.found.tid);
	AUTO(close) int fd = find_by_path(root_fd, mapping, &st);
	if (fd < 0)
		return fd;
	if (has_numbers(&st, mapping) ||
	    (filesystem_of(fd) == FILESYSTEM_LAYERED && st.st_ino == search.found.inode))
		return TAKE_FD(fd);
	return -ESTALE;
}

/*
 * The process is gone, but an inode that has not changed since before it was mapped is the one.
 * Where files share numbers, that holds only at the same path in the same root.
 */
static int find_unchanged(int root_fd, bool is_its_root, const struct mapping_event *mapping,
			  uint64_t time_ns)
{
	struct stat st = { 0 };

	AUTO(close) int fd = find_by_path(root_fd, mapping, &st);
	if (fd < 0)
		return fd;

	enum filesystem_kind kind = filesystem_of(fd);
	uint64_t ctime_ns = (uint64_t)st.st_ctim.tv_sec * NS_PER_S + (uint64_t)st.st_ctim.tv_nsec;
	bool is_same = kind == FILESYSTEM_LAYERED ? is_its_root && st.st_ino == mapping->inode
						  : (is_its_root || kind == FILESYSTEM_LOCAL) &&
							    has_numbers(&st, mapping);
	return is_same && mapped_file_predates(ctime_ns, time_ns) ? TAKE_FD(fd) : -ESTALE;
}

static int find_in_own_root(const struct mapping_event *mapping, uint64_t time_ns)
{
	AUTO(close) int root_fd = in_root_open_root(getpid());

	return find_unchanged(root_fd, false, mapping, time_ns);
}

static int reopen(int path_fd, enum filesystem_kind *kind)
{
	if (path_fd < 0)
		return path_fd;
	*kind = filesystem_of(path_fd);
	return in_root_reopen(path_fd);
}

int mapped_file_open_in_root(int root_fd, const struct mapping_event *mapping, uint64_t time_ns,
			     enum filesystem_kind *kind)
{
	AUTO(close) int path_fd = find_unchanged(root_fd, true, mapping, time_ns);

	return reopen(path_fd, kind);
}

struct root_probe {
	struct job job;
	struct shared_fd *root;
	struct mapping_event mapping;
	uint64_t time_ns;
	bool has_file;
	char path[];
};

static void run_probe(struct job *job)
{
	struct root_probe *probe = CONTAINER_OF(job, struct root_probe, job);
	AUTO(close)
	int path_fd = find_unchanged(shared_fd_number(probe->root), true, &probe->mapping,
				     probe->time_ns);

	probe->has_file = path_fd >= 0;
}

static void destroy_probe(struct job *job)
{
	struct root_probe *probe = CONTAINER_OF(job, struct root_probe, job);

	shared_fd_release(probe->root);
	free(probe);
}

bool mapped_file_is_in_root(struct root *root, const struct mapping_event *mapping,
			    uint64_t time_ns)
{
	size_t path_size = strlen(mapping->path) + 1;
	struct root_probe *probe = xzalloc(sizeof(*probe) + path_size);
	AUTO(job_release) struct job *job = &probe->job;

	job_init(job, JOB_DOMAIN_ROOT(root), run_probe, destroy_probe);
	probe->root = root_descriptor(root);
	probe->mapping = *mapping;
	probe->mapping.path = memcpy(probe->path, mapping->path, path_size);
	probe->time_ns = time_ns;
	return probe->root && job_wait(job) == 0 && probe->has_file;
}

int mapped_file_open(pid_t pid, const struct mapping_event *mapping, uint64_t time_ns,
		     enum filesystem_kind *kind)
{
	AUTO(close) int path_fd = find_through_link(mapping, mapping);

	if (path_fd < 0)
		path_fd = find_in_live_process(pid, mapping);
	if (path_fd < 0)
		path_fd = find_in_own_root(mapping, time_ns);
	return reopen(path_fd, kind);
}

int mapped_file_open_program(pid_t tid, struct mapping_event *mapping, char path[PATH_MAX],
			     enum filesystem_kind *kind)
{
	char link[32];
	struct stat st;

	snprintf(link, sizeof(link), "/proc/%d/exe", tid);
	AUTO(close) int path_fd = open(link, O_PATH | O_CLOEXEC);
	ssize_t len = readlink(link, path, PATH_MAX - 1);
	if (path_fd < 0 || len <= 0 || fstat(path_fd, &st) < 0)
		return -ESRCH;
	path[len] = '\0';
	*mapping = (struct mapping_event){
		.tid = tid, .device = st.st_dev, .inode = st.st_ino, .path = path
	};
	return reopen(path_fd, kind);
}

int mapped_file_open_executable(pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	AUTO(close) int path_fd = open(path, O_PATH | O_CLOEXEC);
	return path_fd < 0 ? -errno : in_root_reopen(path_fd);
}
