#include "uprobe/file_search.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/threads/job.h"
#include "proc/in_root.h"
#include "proc/maps.h"
#include "proc/procfs.h"

#define MAX_FOLDER_ENTRIES 65536
#define MAX_NAMESAKES 4
#define MAX_MAPPED_FILES 2048

#ifdef __x86_64__
#define TRIPLE "x86_64-linux-gnu"
#else
#define TRIPLE "aarch64-linux-gnu"
#endif

static const char *const usual_folders[] = {
	("/lib/" TRIPLE), ("/usr/lib/" TRIPLE), "/lib64",   "/usr/lib64", "/lib",      "/usr/lib",
	"/usr/local/lib", "/usr/local/bin",	"/usr/bin", "/bin",	  "/usr/sbin", "/sbin",
};

struct search {
	struct job job;
	pid_t pid;
	char *wanted, *first_folder;
	int root_fd;
	size_t max_count;
	struct found_files found;
};

char *file_search_absolute(const char *path, size_t len)
{
	AUTO(free) char *here = path[0] != '/' && memchr(path, '/', len) ? getcwd(NULL, 0) : NULL;

	return xasprintf("%s%s%.*s", here ?: "", here ? "/" : "", (int)len, path);
}

bool file_search_matches(const char *wanted, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = wanted[0] == '/' || !slash ? path : slash + 1;
	size_t len = strlen(wanted);

	if (strncmp(name, wanted, len) != 0)
		return false;
	if (maps_path_len(name) == len)
		return true;
	/* libc is libc.so.6 and libc-2.31.so, but not libc-client.so. */
	return wanted[0] != '/' && strstr(name, ".so") &&
	       (name[len] == '.' || (name[len] == '-' && isdigit((unsigned char)name[len + 1])));
}

/* Takes path_fd, which may be -errno. Returns whether it is an ELF file. */
static bool add_file(struct search *search, int path_fd, const struct mapping_event *mapping)
{
	struct found_files *found = &search->found;
	AUTO(close) int taken_fd = path_fd;
	AUTO(close) int fd = path_fd < 0 ? path_fd : in_root_reopen(path_fd);
	AUTO(foreign_file_release) struct foreign_file *contents = NULL;
	char magic[SELFMAG];

	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0 || foreign_file_new(TAKE_FD(fd), &contents) < 0)
		return false;
	for (size_t i = 0; i < found->count; i++) {
		if (memcmp(foreign_file_identity(found->items[i].contents),
			   foreign_file_identity(contents), sizeof(struct file_identity)) == 0)
			return true;
	}
	if (found->count < search->max_count)
		vector_push(found, (struct found_file){ TAKE(contents), TAKE_FD(taken_fd),
							mapping ? mapping->start : 0,
							mapping ? mapping->file_offset : 0 });
	return true;
}

static bool add_if_wanted(void *context, const struct mapping_event *mapping)
{
	struct search *search = context;
	char link[80];

	if (!maps_path_is_file(mapping->path) ||
	    (search->wanted && !file_search_matches(search->wanted, mapping->path)))
		return true;

	/* This leads to the very file, even if it has been replaced, but takes more privilege. */
	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->tid,
		 mapping->start, mapping->end);
	if (!add_file(search, open(link, O_PATH | O_CLOEXEC), mapping))
		add_file(search, in_root_find(search->root_fd, mapping->path), mapping);
	return search->found.count < search->max_count;
}

static void look_in(struct search *search, const char *folder)
{
	AUTO(closedir) DIR *entries = in_root_list(search->root_fd, folder);
	const struct dirent *entry;

	for (size_t i = 0; entries && i < MAX_FOLDER_ENTRIES && (entry = readdir(entries)); i++) {
		if (!file_search_matches(search->wanted, entry->d_name))
			continue;

		AUTO(free) char *path = xasprintf("%s/%s", folder, entry->d_name);
		add_file(search, in_root_find(search->root_fd, path), NULL);
	}
}

static void run(struct job *job)
{
	struct search *search = CONTAINER_OF(job, struct search, job);
	AUTO(close) int root_fd = in_root_open_root(procfs_live_thread(search->pid));

	if (root_fd < 0)
		return;
	search->root_fd = root_fd;
	maps_read(search->pid, add_if_wanted, search);
	if (search->found.count || !search->wanted)
		return;
	if (search->wanted[0] == '/') {
		add_file(search, in_root_find(root_fd, search->wanted), NULL);
		return;
	}
	if (search->first_folder)
		look_in(search, search->first_folder);
	for (size_t i = 0; i < ARRAY_SIZE(usual_folders) && !search->found.count; i++)
		look_in(search, usual_folders[i]);
}

static void destroy(struct job *job)
{
	struct search *search = CONTAINER_OF(job, struct search, job);

	found_files_done(&search->found);
	free(search->wanted);
	free(search->first_folder);
	free(search);
}

int file_search(pid_t pid, const char *wanted, const char *first_folder, struct found_files *out)
{
	struct search *search = xzalloc(sizeof(*search));
	AUTO(job_release) struct job *job = &search->job;

	job_init(job, JOB_DOMAIN_PROCESS(pid), run, destroy);
	search->pid = pid;
	search->wanted = wanted ? xstrdup(wanted) : NULL;
	search->max_count = wanted ? MAX_NAMESAKES : MAX_MAPPED_FILES;
	search->first_folder = first_folder ? xstrdup(first_folder) : NULL;

	int rc = job_wait(job);
	if (rc < 0)
		return rc;
	if (!search->found.count)
		return -ENOENT;
	vector_for_each(file, &search->found)
		vector_push(out, *file);
	search->found.count = 0;
	return 0;
}

void found_files_done(struct found_files *found)
{
	for (size_t i = 0; i < found->count; i++) {
		foreign_file_release(found->items[i].contents);
		close(found->items[i].fd);
	}
	vector_done(found);
}
