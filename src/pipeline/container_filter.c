#include "pipeline/container_filter.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"

/* Fewer would let a name such as "db" match ids by chance. */
#define MIN_ID_DIGITS 12

bool container_filter_is_set(const struct container_filter *filter)
{
	return filter->container_count || filter->pod_count;
}

int container_filter_check_pod(const char *pattern, struct error *err)
{
	const char *slash = strchr(pattern, '/');

	if (!*pattern || slash == pattern || (slash && (!slash[1] || strchr(slash + 1, '/'))))
		return error_usage(err, -EINVAL,
				   "'%s' is not [NAMESPACE/]GLOB, such as 'web-*' or 'shop/*'",
				   pattern);
	return 0;
}

bool container_filter_pod_matches(const char *pattern, const char *pod_namespace, const char *pod)
{
	if (!*pod)
		return false;
	if (!strchr(pattern, '/'))
		return fnmatch(pattern, pod, 0) == 0;

	AUTO(free) char *path = xasprintf("%s/%s", pod_namespace, pod);
	return fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

/* kubectl shows ids as containerd://ID. */
static const char *without_scheme(const char *word)
{
	const char *scheme_end = strstr(word, "://");

	return scheme_end ? scheme_end + strlen("://") : word;
}

bool container_filter_uses_names(const struct container_filter *filter)
{
	for (size_t i = 0; i < filter->container_count; i++) {
		const char *id = without_scheme(filter->containers[i]);

		if (strlen(id) < MIN_ID_DIGITS || id[strspn(id, "0123456789abcdef")])
			return true;
	}
	return filter->pod_count;
}

static bool is_called(const struct container *container, const char *word)
{
	const char *id = without_scheme(word);

	return (strlen(id) >= MIN_ID_DIGITS && strncmp(container->id, id, strlen(id)) == 0) ||
	       strcmp(word, container->names.name) == 0 ||
	       strcmp(word, container->names.pod_container) == 0;
}

bool container_filter_passes(const struct container_filter *filter,
			     const struct container *container)
{
	bool by_container = !filter->container_count, by_pod = !filter->pod_count;

	for (size_t i = 0; container && i < filter->container_count; i++)
		by_container |= is_called(container, filter->containers[i]);
	for (size_t i = 0; container && i < filter->pod_count; i++)
		by_pod |= container_filter_pod_matches(
			filter->pods[i], container->names.pod_namespace, container->names.pod);
	return by_container && by_pod;
}
