#include "proc/membership.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* A host may use cgroup v2, only systemd's named hierarchy of v1, or only v1's controllers. */
static int rank_of(const char *controllers, const char *path)
{
	if (strcmp(path, "/") == 0)
		return 1;
	if (!*controllers)
		return 4;
	return strcmp(controllers, "name=systemd") == 0 ? 3 : 2;
}

/* From within a cgroup namespace, a path to the outside first leads up. */
static const char *without_ascent(const char *path)
{
	while (strncmp(path, "/..", strlen("/..")) == 0 && (!path[3] || path[3] == '/'))
		path += strlen("/..");
	return *path ? path : "/";
}

static bool is_unit(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && (strcmp(dot, ".service") == 0 || strcmp(dot, ".scope") == 0);
}

/* The innermost, since a user's units lie within one of the system's. */
char *membership_unit_of(const char *path)
{
	AUTO(free) char *copy = xstrdup(path);
	const char *unit = NULL;

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, "/");

		unit = is_unit(name) ? name : unit;
	}
	return unit ? xstrdup(unit) : NULL;
}

struct membership membership_parse(char *text)
{
	const char *best = NULL;
	int best_rank = 0;

	for (char *rest = text; rest;) {
		char *path = strsep(&rest, "\n");

		strsep(&path, ":");

		const char *controllers = strsep(&path, ":");
		if (path && path[0] == '/' && rank_of(controllers, path) > best_rank) {
			best_rank = rank_of(controllers, path);
			best = without_ascent(path);
		}
	}
	return best ? (struct membership){ xstrdup(best), membership_unit_of(best) }
		    : (struct membership){ 0 };
}

void membership_done(struct membership *membership)
{
	free(TAKE(membership->cgroup));
	free(TAKE(membership->unit));
}
