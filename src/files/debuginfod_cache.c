#include "files/debuginfod_cache.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/io/small_file.h"
#include "base/log.h"

#define DEFAULT_MISS_S 600

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

char *debuginfod_cache_folder(void)
{
	const char *chosen = variable("DEBUGINFOD_CACHE_PATH");
	const char *caches = variable("XDG_CACHE_HOME"), *home = variable("HOME");

	if (chosen)
		return xstrdup(chosen);

	AUTO(free) char *legacy = home ? xasprintf("%s/.debuginfod_client_cache", home) : NULL;
	if (legacy && access(legacy, F_OK) == 0)
		return TAKE(legacy);
	if (caches)
		return xasprintf("%s/debuginfod_client", caches);
	return home ? xasprintf("%s/.cache/debuginfod_client", home) : NULL;
}

char *debuginfod_cache_path(const char *folder, const char *build_id)
{
	return xasprintf("%s/%s/debuginfo", folder, build_id);
}

bool debuginfod_cache_is_known_miss(const char *folder, const char *build_id)
{
	AUTO(free) char *path = debuginfod_cache_path(folder, build_id);
	AUTO(free) char *setting = xasprintf("%s/cache_miss_s", folder);
	struct stat status;

	return stat(path, &status) == 0 && status.st_size == 0 &&
	       time(NULL) - status.st_mtime < small_file_number(setting, DEFAULT_MISS_S);
}

/* With its parent's owner, so that after sudo -E the user's own tools can still use the cache. */
static int make_folder(const char *path)
{
	AUTO(free) char *above = xasprintf("%s/..", path);
	struct stat parent;

	if (mkdir(path, 0700) < 0)
		return errno == EEXIST ? 0 : -errno;
	if (stat(above, &parent) == 0 && lchown(path, parent.st_uid, parent.st_gid) < 0)
		log_verbose("debuginfod: %s stays ours: %m", path);
	return 0;
}

int debuginfod_cache_prepare(const char *folder, const char *build_id, struct error *err)
{
	AUTO(free) char *path = debuginfod_cache_path(folder, build_id);

	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';

		int rc = make_folder(path);
		if (rc < 0) {
			error_sys(err, rc, "create %s", path);
			return error_advise(err, rc, "set DEBUGINFOD_CACHE_PATH");
		}
		*slash = '/';
	}
	return 0;
}
