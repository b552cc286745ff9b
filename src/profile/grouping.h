/* What the root frames of each stack are: the keys of --group-by, in order. */
#pragma once

#include "base/error.h"
#include "profile/identity.h"

enum group_key {
	GROUP_COMM, /* the name of the process */
	GROUP_PID,
	GROUP_THREAD, /* the name of the thread */
	GROUP_TID,
	GROUP_CPU,
	GROUP_CONTAINER,
	GROUP_POD,
	GROUP_APP,
	GROUP_UNIT,
	GROUP_CGROUP,
	GROUP_HOST,
	GROUP_KEY_COUNT
};

struct grouping {
	enum group_key keys[GROUP_KEY_COUNT];
	size_t count;
};

#define GROUPING_DEFAULT ((struct grouping){ .keys = { GROUP_COMM }, .count = 1 })

/* text is KEY[,KEY...]. */
int grouping_parse(const char *text, struct grouping *out, struct error *err);

bool grouping_has(const struct grouping *grouping, enum group_key key);

/* Appends the root frames of a sample: just "[other]" if the profile has no room left. */
void grouping_append_roots(const struct grouping *grouping, const struct identity *identity,
			   struct profile *profile, struct frame_ids *stack);
