#include "files/debug_search.h"

#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "binary/elf_image.h"
#include "files/debuginfod.h"
#include "proc/in_root.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define IN_PACKAGE "usr/lib/debug/"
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
	if (folder && !prefix[0])
		add(search, folder, xstrdup(basename(wish->link)), true);
}

static int offer_to_binary(void *binary, struct foreign_file *file)
{
	return binary_offer_debug_file(binary, file);
}

/* Consumes search. Returns as debug_search_link() does. */
static int offer_findings(struct search *search, struct debug_judge judge)
{
	AUTO(job_release) struct job *job = &search->job;
	int result = -ENOENT;

	if (job_wait(job) < 0)
		return -EAGAIN;
	vector_for_each(candidate, &search->candidates) {
		int rc = candidate->file ? judge.offer(judge.context, candidate->file)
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
		else if (candidate->file && result != -EAGAIN)
			result = rc;
	}
	return result;
}

static void add_places_in_root(struct search *search, const struct debug_wish *wish,
			       const char *binary_folder)
{
	add_debug_folder(search, NULL, SYSTEM_FOLDER "/", wish, binary_folder);
	if (wish->link && wish->link[0] == '/') {
		add(search, NULL, xstrdup(wish->link), true);
	} else if (wish->link) {
		add(search, NULL, xasprintf("%s/%s", binary_folder, wish->link), true);
		add(search, NULL, xasprintf("%s/.debug/%s", binary_folder, wish->link), true);
	}
}

static int search_root(struct debug_judge judge, const struct debug_wish *wish,
		       const char *binary_folder, struct root *root)
{
	struct shared_fd *descriptor = root ? root_descriptor(root) : NULL;
	if (!descriptor)
		return -ENOENT;

	struct search *search = search_new(JOB_DOMAIN_ROOT(root));
	const char *inner_folder = root_path_within(root, binary_folder);

	search->root = descriptor;
	add_places_in_root(search, wish, binary_folder);
	if (inner_folder)
		add_places_in_root(search, wish, inner_folder);
	return offer_findings(search, judge);
}

static int search_host(struct debug_judge judge, const struct debug_wish *wish,
		       const char *binary_folder, const struct debug_folders *folders)
{
	struct search *search = search_new(HOST_DOMAIN);

	add_debug_folder(search, SYSTEM_FOLDER, "", wish, binary_folder);
	for (size_t i = 0; i < folders->count; i++) {
		add_debug_folder(search, folders->paths[i], "", wish, binary_folder);
		add_debug_folder(search, folders->paths[i], IN_PACKAGE, wish, binary_folder);
	}
	return offer_findings(search, judge);
}

static char *folder_of(const char *path)
{
	const char *last_slash = strrchr(path, '/');

	return xstrndup(path, last_slash ? (size_t)(last_slash - path) : 0);
}

struct debug_findings debug_search(const struct debug_policy *policy, struct binary *binary,
				   const char *path, struct root *root)
{
	const struct debug_judge judge = { offer_to_binary, binary };
	AUTO(free) char *binary_folder = folder_of(path);
	struct debug_wish wish;
	struct debug_findings findings = { 0 };

	for (int i = 0;
	     i < MAX_WISHES && binary_wants_debug_file(binary, policy->wants_source, &wish); i++) {
		int root_rc = search_root(judge, &wish, binary_folder, root);
		int rc = root_rc < 0 ? search_host(judge, &wish, binary_folder, &policy->folders)
				     : 0;

		findings.is_from_root |= root_rc == 0;
		findings.is_lacking = rc < 0;
		if (rc < 0)
			break;
	}
	return findings;
}

int debug_search_link(const struct debug_policy *policy, struct debug_judge judge, const char *link,
		      const char *path, struct root *root)
{
	const struct debug_wish wish = { .link = link };
	AUTO(free) char *binary_folder = folder_of(path);
	int root_rc = search_root(judge, &wish, binary_folder, root);
	int rc = root_rc < 0 ? search_host(judge, &wish, binary_folder, &policy->folders) : 0;

	return rc == -ENOENT ? root_rc : rc;
}

static bool search_cache(struct debug_judge judge, const char *build_id)
{
	struct search *search = search_new(CACHE_DOMAIN);

	search->is_in_cache = true;
	add(search, ".", debuginfod_path(build_id), false);
	return offer_findings(search, judge) == 0;
}

static bool search_servers(struct debug_judge judge, const char *build_id, const char *path)
{
	return search_cache(judge, build_id) ||
	       (debuginfod_request(build_id, path) && search_cache(judge, build_id));
}

void debug_search_servers(const struct debug_policy *policy, struct binary *binary,
			  const char *path)
{
	struct debug_wish wish;

	for (int i = 0;
	     i < MAX_WISHES && binary_wants_debug_file(binary, policy->wants_source, &wish); i++) {
		if (!wish.build_id ||
		    !search_servers((struct debug_judge){ offer_to_binary, binary }, wish.build_id,
				    path))
			return;
	}
}

struct stand_in_wish {
	const char *build_id;
	struct binary *binary;
};

static int offer_as_stand_in(void *context, struct foreign_file *file)
{
	struct stand_in_wish *stand_in = context;
	AUTO(binary_free) struct binary *binary = NULL;

	if (binary_open_for_names(file, &binary) < 0 ||
	    strcmp(binary_build_id(binary) ?: "", stand_in->build_id) != 0)
		return -ESRCH;
	stand_in->binary = TAKE(binary);
	return 0;
}

/* It goes into paths and URLs. */
static bool is_build_id(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return len && !text[len] && len < ELF_BUILD_ID_TEXT_BYTES;
}

static int search_own_place(struct debug_judge judge, const char *path)
{
	struct search *search = search_new(HOST_DOMAIN);

	add(search, "/", xstrdup(path), true);
	return offer_findings(search, judge);
}

struct binary *debug_search_stand_in(const struct debug_policy *policy, const char *build_id,
				     const char *path)
{
	struct stand_in_wish stand_in = { .build_id = build_id };
	const struct debug_judge judge = { offer_as_stand_in, &stand_in };
	AUTO(free) char *binary_folder = folder_of(path);
	/* A profile does not have the binary's link, so these are the usual ones. */
	AUTO(free) char *link = xasprintf("%s.debug", basename(path));
	const struct debug_wish debug_file = { build_id, link }, copy = { .link = basename(path) };

	if (!is_build_id(build_id))
		return NULL;
	if (search_host(judge, &debug_file, binary_folder, &policy->folders) < 0 &&
	    search_host(judge, &copy, binary_folder, &policy->folders) < 0 &&
	    search_own_place(judge, path) < 0 && debuginfod_epoch())
		search_servers(judge, build_id, path);
	return stand_in.binary;
}
