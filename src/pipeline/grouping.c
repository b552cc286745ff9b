#include "pipeline/grouping.h"

#include <errno.h>
#include <string.h>

static const char *const key_names[GROUP_KEY_COUNT] = {
	[GROUP_COMM] = "comm", [GROUP_PID] = "pid", [GROUP_THREAD] = "thread",
	[GROUP_TID] = "tid",   [GROUP_CPU] = "cpu", [GROUP_CONTAINER] = "container",
	[GROUP_POD] = "pod",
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
				"unknown key '%s'; use comm, pid, thread, tid, cpu, container or pod",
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

static uint32_t container_root(struct profile *profile, const struct container *container)
{
	char short_id[13];

	if (!container)
		return named_root(profile, "[host]");
	if (container->is_named)
		return named_root(profile, container->names.name);
	snprintf(short_id, sizeof(short_id), "%.12s", container->id);
	return named_root(profile, short_id);
}

static uint32_t pod_root(struct profile *profile, const struct container *container)
{
	char name[sizeof(container->names.pod_namespace) + sizeof(container->names.pod)];

	if (!container || !container->names.pod[0])
		return named_root(profile, "[no pod]");
	snprintf(name, sizeof(name), "%s/%s", container->names.pod_namespace, container->names.pod);
	return named_root(profile, name);
}

static uint32_t root_of(struct profile *profile, enum group_key key,
			const struct sample_origin *origin, const struct container *container)
{
	switch (key) {
	case GROUP_CONTAINER:
		return container_root(profile, container);
	case GROUP_POD:
		return pod_root(profile, container);
	case GROUP_PID:
		return numbered_root(profile, key, origin->pid);
	case GROUP_TID:
		return numbered_root(profile, key, origin->tid);
	case GROUP_CPU:
		return numbered_root(profile, key, origin->cpu);
	case GROUP_THREAD:
		return named_root(profile, origin->thread_comm);
	default:
		return named_root(profile, origin->comm);
	}
}

void grouping_append_roots(const struct grouping *grouping, const struct sample_origin *origin,
			   const struct container *container, struct profile *profile,
			   struct frame_ids *stack)
{
	if (profile_has_used_reserve(profile)) {
		vector_push(stack, named_root(profile, "[other]"));
		return;
	}
	for (size_t i = 0; i < grouping->count; i++)
		vector_push(stack, root_of(profile, grouping->keys[i], origin, container));
}
