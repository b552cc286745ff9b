#include "pipeline/labels.h"

#define TASK_LABELS 3

uint32_t labels_intern(struct profile *profile, const struct sample_origin *origin,
		       const struct container *container)
{
	static const struct container none;
	const struct container *of = container ? container : &none;
	struct label labels[] = {
		{ .key = LABEL_PROCESS, .text = origin->comm },
		{ .key = LABEL_PID, .number = origin->pid },
		{ .key = LABEL_THREAD, .text = origin->thread_comm },
		{ .key = LABEL_CONTAINER_ID, .text = of->id },
		{ .key = LABEL_CONTAINER, .text = of->names.name },
		{ .key = LABEL_IMAGE, .text = of->names.image },
		{ .key = LABEL_NAMESPACE, .text = of->names.pod_namespace },
		{ .key = LABEL_POD, .text = of->names.pod },
		{ .key = LABEL_POD_UID, .text = of->names.pod_uid },
		{ .key = LABEL_POD_CONTAINER, .text = of->names.pod_container },
	};
	size_t count = TASK_LABELS;

	for (size_t i = TASK_LABELS; i < ARRAY_SIZE(labels); i++) {
		if (labels[i].text[0])
			labels[count++] = labels[i];
	}
	return profile_intern_labels(profile, labels, count);
}
