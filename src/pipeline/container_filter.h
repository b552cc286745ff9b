/* --container and --pod. As with other filters, both kinds must match, and one of each is enough.
 */
#pragma once

#include "base/error.h"
#include "container/table.h"

/* It borrows the strings and arrays. */
struct container_filter {
	const char *const *containers; /* names, ids, or the first 12 or more digits of ids */
	size_t container_count;
	const char *const *pods; /* [NAMESPACE/]GLOB */
	size_t pod_count;
};

bool container_filter_is_set(const struct container_filter *filter);

/* Whether it may take a name to pass, and not just an id. */
bool container_filter_uses_names(const struct container_filter *filter);

/* container is NULL outside one. One that has no names yet may pass once it has. */
bool container_filter_passes(const struct container_filter *filter,
			     const struct container *container);

/* Refuses a pattern that no pod could match. */
int container_filter_check_pod(const char *pattern, struct error *err);
bool container_filter_pod_matches(const char *pattern, const char *pod_namespace, const char *pod);
