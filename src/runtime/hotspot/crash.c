#include "runtime/hotspot/crash.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/io/shared_fd.h"
#include "base/io/small_file.h"
#include "base/threads/job.h"
#include "proc/in_root.h"
#include "proc/inner_view.h"
#include "proc/procfs.h"

#define ERROR_FILE_OPTION "-XX:ErrorFile="
#define DEFAULT_NAME "hs_err_pid%p.log"
#define MAX_COMMAND_BYTES (256 * KIB)
/* Not the process's own domain: a stalled folder must not cost it its names. */
#define DOMAIN_OF(pid) (JOB_DOMAIN_PROCESS(pid) | UINT64_C(2) << 32)

struct place {
	struct shared_fd *folder;
	char *path; /* of the report, absolute */
};

struct hotspot_crash_site {
	struct job look;
	pid_t pid;

	char container_id[CONTAINER_ID_SIZE];
	uint64_t started_unix_ns;
	struct place places[3]; /* in HotSpot's order: -XX:ErrorFile, working directory, /tmp */
	size_t place_count;
};

struct examination {
	struct job job;
	struct hotspot_crash_site *site;
	const struct place *found;
};

/* What HotSpot makes of the value of -XX:ErrorFile. To free. */
static char *expand_pattern(const char *pattern, pid_t ns_pid)
{
	char number[sizeof("-2147483648")];
	char *path = xmalloc(strlen(pattern) * sizeof(number) + 1), *end = path;

	snprintf(number, sizeof(number), "%d", ns_pid);
	for (const char *at = pattern; *at; at++) {
		if (at[0] == '%' && at[1] == 'p') {
			end = stpcpy(end, number);
			at++;
		} else {
			*end++ = *at;
			at += at[0] == '%' && at[1] == '%';
		}
	}
	*end = '\0';
	return path;
}

/* The last one on the command line, to free, or NULL. */
static char *read_error_file_option(pid_t tid)
{
	AUTO(free) char *words = xmalloc(MAX_COMMAND_BYTES);
	const char *value = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", tid);
	ssize_t len = small_file_read(path, words, MAX_COMMAND_BYTES);
	for (ssize_t at = 0; at < len; at += (ssize_t)strlen(words + at) + 1) {
		if (strncmp(words + at, ERROR_FILE_OPTION, strlen(ERROR_FILE_OPTION)) == 0)
			value = words + at + strlen(ERROR_FILE_OPTION);
	}
	return value ? xstrndup(value, PATH_MAX) : NULL;
}

static void read_link(pid_t tid, const char *name, char target[PATH_MAX])
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	ssize_t len = readlink(path, target, PATH_MAX - 1);
	target[MAX(len, 0)] = '\0';
}

/* As the process sees it, without a slash at the end. To free. */
static char *read_working_directory(pid_t tid)
{
	char root[PATH_MAX], folder[PATH_MAX];

	read_link(tid, "root", root);
	read_link(tid, "cwd", folder);

	/* After a chroot(), both begin with the way to the new root. */
	size_t len = strlen(root);
	bool is_below = strncmp(folder, root, len) == 0 && (folder[len] == '/' || !folder[len]);
	return xstrdup(is_below ? folder + len : folder);
}

static void read_container_id(pid_t pid, char id[CONTAINER_ID_SIZE])
{
	char path[32], text[8192], *rest = text;

	snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
	if (small_file_read(path, text, sizeof(text)) < 0)
		return;
	for (const char *name; (name = strsep(&rest, "/\n"));)
		container_id_of_cgroup(name, id);
}

static void add_place(struct hotspot_crash_site *site, const struct inner_view *view,
		      const char *base, const char *pattern)
{
	AUTO(free) char *name = expand_pattern(pattern, view->ns_pid);
	const char *plain = strncmp(name, "./", 2) == 0 ? name + 2 : name;
	AUTO(free) char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", base, plain);
	AUTO(free) char *folder = xstrndup(path, (size_t)(basename(path) - path));
	AUTO(close) int fd = in_root_find(view->root_fd, folder);
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0)
		site->places[site->place_count++] =
			(struct place){ shared_fd_new(TAKE_FD(fd), st.st_dev), TAKE(path) };
}

static void run_look(struct job *job)
{
	struct hotspot_crash_site *site = CONTAINER_OF(job, struct hotspot_crash_site, look);
	struct inner_view view;

	if (inner_view_open(site->pid, &view) < 0)
		return;

	AUTO(close) int root_fd = view.root_fd;
	pid_t tid = procfs_live_thread(site->pid);
	AUTO(free) char *option = read_error_file_option(tid);
	AUTO(free) char *working_directory = read_working_directory(tid);

	site->started_unix_ns = clock_read_ns(CLOCK_REALTIME) - view.age_ns;
	read_container_id(site->pid, site->container_id);
	if (option)
		add_place(site, &view, working_directory, option);
	add_place(site, &view, working_directory, DEFAULT_NAME);
	add_place(site, &view, "/tmp", DEFAULT_NAME);
}

static void destroy_site(struct job *job)
{
	struct hotspot_crash_site *site = CONTAINER_OF(job, struct hotspot_crash_site, look);

	for (size_t i = 0; i < site->place_count; i++) {
		shared_fd_release(site->places[i].folder);
		free(site->places[i].path);
	}
	free(site);
}

struct hotspot_crash_site *hotspot_crash_site_new(pid_t pid)
{
	struct hotspot_crash_site *site = xzalloc(sizeof(*site));

	site->pid = pid;
	job_init(&site->look, DOMAIN_OF(pid), run_look, destroy_site);
	job_start(&site->look);
	return site;
}

void hotspot_crash_site_free(struct hotspot_crash_site *site)
{
	if (site)
		job_release(&site->look);
}

/* A container's JVM has the same pid each time, so an older report may well be there. */
static bool holds_new_report(const struct place *place, uint64_t started_unix_ns)
{
	struct stat st;

	if (fstatat(shared_fd_number(place->folder), basename(place->path), &st,
		    AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(st.st_mode) || st.st_mtim.tv_sec < 0)
		return false;

	uint64_t written_ns = (uint64_t)st.st_mtim.tv_sec * NS_PER_S + (uint64_t)st.st_mtim.tv_nsec;
	return written_ns + FILE_TIME_LAG_NS >= started_unix_ns;
}

static void run_examination(struct job *job)
{
	struct examination *examination = CONTAINER_OF(job, struct examination, job);
	const struct hotspot_crash_site *site = examination->site;

	for (size_t i = 0; i < site->place_count && !examination->found; i++) {
		if (holds_new_report(&site->places[i], site->started_unix_ns))
			examination->found = &site->places[i];
	}
}

static void destroy_examination(struct job *job)
{
	struct examination *examination = CONTAINER_OF(job, struct examination, job);

	job_release(&examination->site->look);
	free(examination);
}

void hotspot_crash_site_examine(struct hotspot_crash_site *site, struct runtime_remains *remains)
{
	if (job_wait(&site->look) < 0)
		return;
	memcpy(remains->container_id, site->container_id, CONTAINER_ID_SIZE);

	struct examination *examination = xzalloc(sizeof(*examination));
	AUTO(job_release) struct job *job = &examination->job;

	examination->site = site;
	job_hold(&site->look);
	job_init(job, DOMAIN_OF(site->pid), run_examination, destroy_examination);
	if (job_wait(job) == 0 && examination->found)
		remains->report_path = xstrdup(examination->found->path);
}
