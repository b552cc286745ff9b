#include "profile/grouping.h"

#include <errno.h>
#include <string.h>

#define OTHER "[other]"

static const char *const key_names[GROUP_KEY_COUNT] = {
	[GROUP_COMM] = "comm",	   [GROUP_PID] = "pid",	  [GROUP_THREAD] = "thread",
	[GROUP_TID] = "tid",	   [GROUP_CPU] = "cpu",	  [GROUP_CONTAINER] = "container",
	[GROUP_POD] = "pod",	   [GROUP_APP] = "app",	  [GROUP_UNIT] = "unit",
	[GROUP_CGROUP] = "cgroup", [GROUP_HOST] = "host",
};

static enum group_key find_key(const char *name)
{
	enum group_key key = 0;

	while (key < GROUP_KEY_COUNT && strcmp(name, key_names[key]) != 0)
		key++;
	return key;
}

bool grouping_has(const struct grouping *grouping, enum group_key key)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (grouping->keys[i] == key)
			return true;
	}
	return false;
}

int grouping_parse(const char *text, struct grouping *out, struct error *err)
{
	AUTO(free) char *copy = xstrdup(text);
	struct grouping grouping = { 0 };

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");
		enum group_key key = find_key(name);

		if (key == GROUP_KEY_COUNT)
			return error_usage(
				err, -EINVAL,
				"unknown key '%s'; use comm, pid, thread, tid, cpu, container, pod, app, unit, cgroup or host",
				name);
		if (grouping_has(&grouping, key))
			return error_usage(err, -EINVAL, "'%s' is given twice", name);
		grouping.keys[grouping.count++] = key;
	}
	*out = grouping;
	return 0;
}

static uint32_t named_root(struct profile *profile, const char *name)
{
	return profile_intern_frame(profile, (struct frame){ .name = name, .kind = FRAME_ROOT });
}

static uint32_t numbered_root(struct profile *profile, enum group_key key, long long number)
{
	char name[32];

	snprintf(name, sizeof(name), "%s=%lld", key_names[key], number);
	return named_root(profile, name);
}

static uint32_t container_root(struct profile *profile, const struct identity *identity)
{
	char short_id[13];

	if (identity->container || !identity->container_id)
		return named_root(profile, identity->container ?: "[host]");
	snprintf(short_id, sizeof(short_id), "%.12s", identity->container_id);
	return named_root(profile, short_id);
}

static uint32_t pod_root(struct profile *profile, const struct identity *identity)
{
	char name[PROFILE_MAX_NAME_BYTES];

	if (!identity->pod)
		return named_root(profile, "[no pod]");
	snprintf(name, sizeof(name), "%s/%s", identity->pod_namespace ?: "", identity->pod);
	return named_root(profile, name);
}

static uint32_t root_of(struct profile *profile, enum group_key key,
			const struct identity *identity)
{
	switch (key) {
	case GROUP_CONTAINER:
		return container_root(profile, identity);
	case GROUP_POD:
		return pod_root(profile, identity);
	case GROUP_PID:
		return numbered_root(profile, key, identity->pid);
	case GROUP_TID:
		return numbered_root(profile, key, identity->tid);
	case GROUP_CPU:
		return numbered_root(profile, key, identity->cpu);
	case GROUP_THREAD:
		return named_root(profile, identity->thread ?: OTHER);
	case GROUP_APP:
		return named_root(profile, identity_app(identity) ?: OTHER);
	case GROUP_UNIT:
		return named_root(profile, identity->unit ?: "[no unit]");
	case GROUP_CGROUP:
		return named_root(profile, identity->cgroup ?: "[unknown cgroup]");
	case GROUP_HOST:
		return named_root(profile, identity->host ?: "[unknown host]");
	default:
		return named_root(profile, identity->comm ?: OTHER);
	}
}

void grouping_append_roots(const struct grouping *grouping, const struct identity *identity,
			   struct profile *profile, struct frame_ids *stack)
{
	if (profile_has_used_reserve(profile)) {
		vector_push(stack, named_root(profile, OTHER));
		return;
	}
	for (size_t i = 0; i < grouping->count; i++)
		vector_push(stack, root_of(profile, grouping->keys[i], identity));
}
