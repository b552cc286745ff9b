#include "files/debug_search.h"

#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "files/debuginfod.h"
#include "proc/in_root.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define DWZ_FOLDER "/.dwz/"
#define HOST_DOMAIN JOB_DOMAIN_PROCESS(0)
#define CACHE_DOMAIN JOB_DOMAIN_PROCESS(-1)
/* The debug file, and the one that it shares with others. */
#define MAX_WISHES 2

struct candidate {
	char *folder; /* on the host; NULL for the process's root */
	char *path;
	bool is_confined; /* links may not lead out of the folder */
	struct foreign_file *file;
	int rc; /* of opening it */
};

struct search {
	struct job job;
	struct shared_fd *root;
	VECTOR(struct candidate) candidates;
	bool is_in_cache;
};

static int find_candidate(const struct search *search, const struct candidate *candidate)
{
	if (!candidate->folder)
		return in_root_find(shared_fd_number(search->root), candidate->path);

	AUTO(close) int folder_fd = open(candidate->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder_fd < 0)
		return -errno;
	if (candidate->is_confined)
		return in_root_find(folder_fd, candidate->path);

	int fd = openat(folder_fd, candidate->path, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static void run(struct job *job)
{
	struct search *search = CONTAINER_OF(job, struct search, job);

	vector_for_each(candidate, &search->candidates) {
		AUTO(close) int path_fd = find_candidate(search, candidate);
		int fd = path_fd < 0 ? path_fd : in_root_reopen(path_fd);

		/* Without O_NOATIME, since the cache is pruned by the time of access. */
		if (fd >= 0 && search->is_in_cache)
			fcntl(fd, F_SETFL, O_NONBLOCK);
		candidate->rc = fd < 0 ? fd : foreign_file_new(fd, &candidate->file);
	}
}

static void destroy(struct job *job)
{
	struct search *search = CONTAINER_OF(job, struct search, job);

	vector_for_each(candidate, &search->candidates) {
		free(candidate->folder);
		free(candidate->path);
		foreign_file_release(candidate->file);
	}
	vector_done(&search->candidates);
	shared_fd_release(search->root);
	free(search);
}

static struct search *search_new(uint64_t domain)
{
	struct search *search = xzalloc(sizeof(*search));

	job_init(&search->job, domain, run, destroy);
	return search;
}

/* Takes path. */
static void add(struct search *search, const char *folder, char *path, bool is_confined)
{
	struct candidate candidate = { .folder = folder ? xstrdup(folder) : NULL,
				       .is_confined = is_confined };

	candidate.path = path;
	vector_push(&search->candidates, candidate);
}

/* prefix leads from folder to a directory that is laid out like /usr/lib/debug. */
static void add_debug_folder(struct search *search, const char *folder, const char *prefix,
			     const struct debug_wish *wish, const char *binary_folder)
{
	/* The digits are safe in a path, and some distributions make this a link to elsewhere. */
	if (wish->build_id && strlen(wish->build_id) > 2)
		add(search, folder,
		    xasprintf("%s.build-id/%.2s/%s.debug", prefix, wish->build_id,
			      wish->build_id + 2),
		    false);
	if (!wish->link)
		return;

	const char *in_dwz = strstr(wish->link, DWZ_FOLDER);
	if (in_dwz)
		add(search, folder, xasprintf("%s%s", prefix, in_dwz), true);
	else
		add(search, folder, xasprintf("%s%s/%s", prefix, binary_folder, wish->link), true);
	if (folder)
		add(search, folder, xstrdup(basename(wish->link)), true);
}

/* Consumes search. Returns as binary_offer_debug_file() does. */
static int offer_findings(struct search *search, struct binary *binary)
{
	AUTO(job_release) struct job *job = &search->job;
	int result = -ESRCH;

	if (job_wait(job) < 0)
		return -EAGAIN;
	vector_for_each(candidate, &search->candidates) {
		int rc = candidate->file ? binary_offer_debug_file(binary, candidate->file)
					 : candidate->rc;

		if (rc == 0) {
			log_verbose("found a debug file, %s", basename(candidate->path));
			return 0;
		}
		if (candidate->rc == -EWOULDBLOCK)
			log_verbose("%s has a write lease, and is not opened while that lasts",
				    basename(candidate->path));
		if (rc == -EAGAIN || rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM)
			result = -EAGAIN;
	}
	return result;
}

static int search_root(struct binary *binary, const struct debug_wish *wish,
		       const char *binary_folder, struct root *root)
{
	struct shared_fd *descriptor = root_descriptor(root);
	if (!descriptor)
		return -ESRCH;

	struct search *search = search_new(JOB_DOMAIN_ROOT(root));
	search->root = descriptor;
	add_debug_folder(search, NULL, SYSTEM_FOLDER "/", wish, binary_folder);
	if (wish->link && wish->link[0] == '/') {
		add(search, NULL, xstrdup(wish->link), true);
	} else if (wish->link) {
		add(search, NULL, xasprintf("%s/%s", binary_folder, wish->link), true);
		add(search, NULL, xasprintf("%s/.debug/%s", binary_folder, wish->link), true);
	}
	return offer_findings(search, binary);
}

static int search_host(struct binary *binary, const struct debug_wish *wish,
		       const char *binary_folder, const struct debug_folders *folders)
{
	struct search *search = search_new(HOST_DOMAIN);

	add_debug_folder(search, SYSTEM_FOLDER, "", wish, binary_folder);
	for (size_t i = 0; i < folders->count; i++)
		add_debug_folder(search, folders->paths[i], "", wish, binary_folder);
	return offer_findings(search, binary);
}

struct debug_findings debug_search(const struct debug_policy *policy, struct binary *binary,
				   const char *path, struct root *root)
{
	const char *last_slash = strrchr(path, '/');
	AUTO(free)
	char *binary_folder = xstrndup(path, last_slash ? (size_t)(last_slash - path) : 0);
	struct debug_wish wish;
	struct debug_findings findings = { 0 };

	for (int i = 0;
	     i < MAX_WISHES && binary_wants_debug_file(binary, policy->wants_source, &wish); i++) {
		int root_rc = root ? search_root(binary, &wish, binary_folder, root) : -ESRCH;
		int rc = root_rc < 0 ? search_host(binary, &wish, binary_folder, &policy->folders)
				     : 0;

		findings.is_from_root |= root_rc == 0;
		findings.is_undecided = rc < 0 && (rc == -EAGAIN || root_rc == -EAGAIN);
		if (rc < 0)
			break;
	}
	return findings;
}

static bool search_cache(struct binary *binary, const char *build_id)
{
	struct search *search = search_new(CACHE_DOMAIN);

	search->is_in_cache = true;
	add(search, ".", debuginfod_path(build_id), false);
	return offer_findings(search, binary) == 0;
}

void debug_search_servers(const struct debug_policy *policy, struct binary *binary,
			  const char *path)
{
	struct debug_wish wish;

	for (int i = 0;
	     i < MAX_WISHES && binary_wants_debug_file(binary, policy->wants_source, &wish); i++) {
		if (!wish.build_id)
			return;
		if (search_cache(binary, wish.build_id))
			continue;
		if (!debuginfod_request(wish.build_id, path) ||
		    !search_cache(binary, wish.build_id))
			return;
	}
}
