#include "agent/push/services.h"

#include <string.h>

const char *push_container_name(const struct profile *profile, uint32_t labels_id)
{
	const char *in_pod = profile_label_text(profile, labels_id, LABEL_POD_CONTAINER);

	return in_pod ? in_pod : profile_label_text(profile, labels_id, LABEL_CONTAINER);
}

static char *name_of(const struct profile *profile, struct stack stack)
{
	const char *space = profile_label_text(profile, stack.labels_id, LABEL_NAMESPACE);
	const char *container = push_container_name(profile, stack.labels_id);
	const char *process =
		profile_label_text(profile, stack.labels_id, LABEL_APP)
			?: profile_label_text(profile, stack.labels_id, LABEL_PROCESS);

	if (container && *container)
		return space ? xasprintf("%s/%s", space, container) : xstrdup(container);
	if (!process && stack.depth)
		process = profile_frame(profile, frame_path_at(stack.frames, 0)).name;

	/* Kernel threads have endless names, such as kworker/u8:3-events. */
	size_t len = process ? strcspn(process, "/") : 0;
	return len ? xstrndup(process, len) : xstrdup("unknown");
}

static const char *chosen_name(const struct label *labels, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (strcmp(labels[i].key, "service_name") == 0 ||
		    strcmp(labels[i].key, "service.name") == 0)
			return labels[i].text;
	}
	return NULL;
}

struct push_services push_services_of(const struct profile *profile,
				      const struct label *user_labels, size_t user_label_count)
{
	const char *chosen = chosen_name(user_labels, user_label_count);
	struct push_services services = { 0 };
	struct intern keys = { 0 };

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);
		const char *container =
			profile_label_text(profile, stack.labels_id, LABEL_CONTAINER_ID);
		AUTO(free) char *name = chosen ? xstrdup(chosen) : name_of(profile, stack);
		AUTO(free) char *key = xasprintf("%s %s", container ? container : "", name);
		uint32_t index = intern_add(&keys, key, strlen(key));

		if (index >= services.count)
			vector_push(&services,
				    (struct push_service){ .name = TAKE(name),
							   .profile = profile,
							   .labels_id = stack.labels_id,
							   .user_labels = user_labels,
							   .user_label_count = user_label_count });
		vector_push(&services.items[index].stack_ids, id);
	}
	intern_done(&keys);
	return services;
}

void push_services_done(struct push_services *services)
{
	vector_for_each(service, services) {
		free(service->name);
		vector_done(&service->stack_ids);
	}
	vector_done(services);
}
