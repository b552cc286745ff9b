#include "files/split_search.h"

#include <errno.h>
#include <limits.h>

#include "base/hash.h"
#include "base/log.h"
#include "proc/maps.h"

#define MAX_WARNINGS 32

struct split_search {
	struct split_finder finder;
	const struct debug_policy *policy;
	char *path;
	struct root *root;
};

/* As the compiler recorded it, where that was in its folder; or the package beside the program. */
static char *link_of(const struct split_search *search, const struct split_wish *wish)
{
	if (!wish->name)
		return xasprintf("%s.dwp", basename(search->path));
	if (wish->name[0] == '/' || !wish->compile_dir)
		return xstrndup(wish->name, PATH_MAX);
	return xasprintf("%.*s/%.*s", PATH_MAX, wish->compile_dir, PATH_MAX, wish->name);
}

static int search_places(struct split_finder *finder, const struct split_wish *wish)
{
	const struct split_search *search = CONTAINER_OF(finder, struct split_search, finder);
	const struct debug_judge judge = { wish->offer, wish->context };
	AUTO(free) char *link = link_of(search, wish);
	int rc = debug_search_link(search->policy, judge, link, search->path, search->root);

	/* It may have been shipped beside the program. */
	if (rc < 0 && strchr(link, '/')) {
		int other_rc = debug_search_link(search->policy, judge, basename(link),
						 search->path, search->root);

		rc = other_rc == -ENOENT ? rc : other_rc;
	}
	return rc;
}

/* Once for each program, however many roots have it and however often its tables are read. */
static bool is_first_warning(const char *path)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint64_t warned[MAX_WARNINGS];
	static size_t count;
	uint64_t hash = hash_bytes(path, strlen(path));

	LOCK_SCOPE(&lock);
	for (size_t i = 0; i < count; i++) {
		if (warned[i] == hash)
			return false;
	}
	if (count == MAX_WARNINGS)
		return false;
	warned[count++] = hash;
	return true;
}

static const char *cause_of(int rc)
{
	switch (rc) {
	case -ENOENT:
		return "was not found";
	case -ESTALE:
		return "is from another build";
	case -EFBIG:
		return "is past the limit on DWARF";
	default:
		return "could not be read";
	}
}

static void warn(struct split_finder *finder, const struct split_wish *wish, int rc)
{
	const struct split_search *search = CONTAINER_OF(finder, struct split_search, finder);
	AUTO(free) char *link = link_of(search, wish);

	if (is_first_warning(search->path))
		log_warning(
			"%s lacks inlined calls and lines: it was built with -gsplit-dwarf, and %s %s; put its .dwo files or %s.dwp beside it, or in a --debug-dir",
			search->path, link, cause_of(rc), basename(search->path));
}

static void free_search(struct split_finder *finder)
{
	struct split_search *search = CONTAINER_OF(finder, struct split_search, finder);

	if (search->root)
		root_release(search->root);
	free(search->path);
	free(search);
}

struct split_finder *split_search_new(const struct debug_policy *policy, const char *path,
				      struct root *root)
{
	struct split_search *search = xmalloc(sizeof(*search));

	*search = (struct split_search){ { search_places, warn, free_search },
					 policy,
					 xstrndup(path, maps_path_len(path)),
					 root ? root_hold(root) : NULL };
	return &search->finder;
}
