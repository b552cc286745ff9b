#include "profile/selector.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/list.h"

/* Fewer would let a name such as "db" match ids by chance. */
#define MIN_ID_DIGITS 12
#define CGROUP_MOUNT "/sys/fs/cgroup"
#define COMM_BYTES 15

static int check_pod(const char *pattern, struct error *err)
{
	const char *slash = strchr(pattern, '/');

	if (!*pattern || slash == pattern || (slash && (!slash[1] || strchr(slash + 1, '/'))))
		return error_usage(err, -EINVAL,
				   "'%s' is not [NAMESPACE/]GLOB, such as 'web-*' or 'shop/*'",
				   pattern);
	return 0;
}

static int add_pids(struct selector *selector, const char *list, struct error *err)
{
	AUTO(free) char *copy = xstrdup(list);

	for (char *rest = copy; rest;) {
		const char *pid = list_next(&rest);

		if (!*pid || pid[strspn(pid, "0123456789")])
			return error_usage(err, -EINVAL, "'%s' is not PID[,PID...]", list);
		vector_push(&selector->patterns[SELECT_PID], xstrdup(pid));
	}
	return 0;
}

int selector_add(struct selector *selector, enum selector_kind kind, const char *pattern,
		 struct error *err)
{
	if (kind == SELECT_PID)
		return add_pids(selector, pattern, err);
	if (kind == SELECT_POD && check_pod(pattern, err) < 0)
		return -EINVAL;
	if (!*pattern)
		return error_usage(err, -EINVAL,
				   kind == SELECT_CONTAINER ? "give a container's name or id"
							    : "the name is empty");
	vector_push(&selector->patterns[kind], xstrdup(pattern));
	return 0;
}

void selector_done(struct selector *selector)
{
	for (size_t kind = 0; kind < SELECTOR_KIND_COUNT; kind++) {
		vector_for_each(pattern, &selector->patterns[kind])
			free(*pattern);
		vector_done(&selector->patterns[kind]);
	}
}

bool selector_is_set(const struct selector *selector)
{
	for (enum selector_kind kind = 0; kind < SELECTOR_KIND_COUNT; kind++) {
		if (selector_has(selector, kind))
			return true;
	}
	return false;
}

/* kubectl shows ids as containerd://ID. */
static const char *without_scheme(const char *word)
{
	const char *scheme_end = strstr(word, "://");

	return scheme_end ? scheme_end + strlen("://") : word;
}

bool selector_uses_container_names(const struct selector *selector)
{
	vector_for_each(pattern, &selector->patterns[SELECT_CONTAINER]) {
		const char *id = without_scheme(*pattern);

		if (strlen(id) < MIN_ID_DIGITS || id[strspn(id, "0123456789abcdef")])
			return true;
	}
	return selector_has(selector, SELECT_POD);
}

bool selector_has_short_id(const struct selector *selector)
{
	vector_for_each(pattern, &selector->patterns[SELECT_CONTAINER]) {
		const char *id = without_scheme(*pattern);

		if (strlen(id) < MIN_ID_DIGITS && !id[strspn(id, "0123456789abcdef")])
			return true;
	}
	return false;
}

static bool is_like(const char *glob, const char *text)
{
	return text && (strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0);
}

static bool is_comm(const char *glob, const char *comm)
{
	return is_like(glob, comm) ||
	       (comm && strlen(comm) == COMM_BYTES && strncmp(glob, comm, COMM_BYTES) == 0);
}

static bool is_unit(const char *glob, const char *unit)
{
	char service[PROFILE_MAX_NAME_BYTES];

	snprintf(service, sizeof(service), "%s.service", glob);
	return is_like(glob, unit) || is_like(service, unit);
}

static bool is_within_cgroup(const char *parent, const char *path)
{
	if (strncmp(parent, CGROUP_MOUNT, strlen(CGROUP_MOUNT)) == 0)
		parent += strlen(CGROUP_MOUNT);
	parent += strspn(parent, "/");

	size_t len = strlen(parent);
	while (len && parent[len - 1] == '/')
		len--;
	return path && path[0] == '/' && strncmp(path + 1, parent, len) == 0 &&
	       (!len || !path[1 + len] || path[1 + len] == '/');
}

static bool is_container(const char *word, const struct identity *identity)
{
	const char *id = without_scheme(word);

	return (strlen(id) >= MIN_ID_DIGITS && identity->container_id &&
		strncmp(identity->container_id, id, strlen(id)) == 0) ||
	       strcmp(word, identity->container ?: "") == 0 ||
	       strcmp(word, identity->pod_container ?: "") == 0;
}

static bool is_pod(const char *pattern, const struct identity *identity)
{
	if (!identity->pod || !strchr(pattern, '/'))
		return is_like(pattern, identity->pod);

	AUTO(free) char *path = xasprintf("%s/%s", identity->pod_namespace ?: "", identity->pod);
	return fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

static bool matches(enum selector_kind kind, const char *pattern, const struct identity *identity)
{
	switch (kind) {
	case SELECT_PID:
		return strtoll(pattern, NULL, 10) == identity->pid;
	case SELECT_COMM:
		return is_comm(pattern, identity->comm);
	case SELECT_APP:
		return is_like(pattern, identity_app(identity));
	case SELECT_UNIT:
		return is_unit(pattern, identity->unit);
	case SELECT_CGROUP:
		return is_within_cgroup(pattern, identity->cgroup);
	case SELECT_CONTAINER:
		return is_container(pattern, identity);
	case SELECT_POD:
		return is_pod(pattern, identity);
	default:
		return is_like(pattern, identity->host);
	}
}

static bool passes(const struct selector *selector, enum selector_kind kind,
		   const struct identity *identity)
{
	vector_for_each(pattern, &selector->patterns[kind]) {
		if (matches(kind, *pattern, identity))
			return true;
	}
	return !selector_has(selector, kind);
}

bool selector_passes(const struct selector *selector, const struct identity *identity)
{
	for (enum selector_kind kind = 0; kind < SELECTOR_KIND_COUNT; kind++) {
		if (!passes(selector, kind, identity))
			return false;
	}
	return true;
}

bool selector_passes_container(const struct selector *selector, const struct identity *identity)
{
	return passes(selector, SELECT_CONTAINER, identity) &&
	       passes(selector, SELECT_POD, identity);
}

bool selector_passes_service(const struct selector *selector, const struct identity *identity)
{
	return passes(selector, SELECT_APP, identity) && passes(selector, SELECT_UNIT, identity);
}
