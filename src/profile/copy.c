#include "profile/copy.h"

#include <string.h>

void copier_init(struct copier *copier, struct profile *to, const struct profile *from)
{
	*copier = (struct copier){
		.to = to,
		.from = from,
		.frames = xcalloc(profile_frame_count(from) + 1, sizeof(uint32_t)),
		.label_sets = xcalloc(profile_label_set_count(from) + 1, sizeof(uint32_t)),
	};
}

void copier_done(struct copier *copier)
{
	free(copier->frames);
	free(copier->label_sets);
	vector_done(&copier->stack);
}

uint32_t copier_frame(struct copier *copier, uint32_t id)
{
	if (copier->frames[id])
		return copier->frames[id] - 1;

	struct frame frame = profile_frame(copier->from, id);

	/* An inlined frame shares its address with the frame before, which is another one now. */
	if (copier->reverses) {
		frame.mapping_id = PROFILE_NONE;
		frame.address = 0;
		frame.system_name = NULL; /* so that it can tell the kind */
	}
	if (frame.mapping_id != PROFILE_NONE)
		frame.mapping_id = profile_intern_mapping(
			copier->to, profile_mapping(copier->from, frame.mapping_id));
	copier->frames[id] = profile_intern_frame(copier->to, frame) + 1;
	return copier->frames[id] - 1;
}

uint32_t copier_labels(struct copier *copier, uint32_t id)
{
	if (copier->label_sets[id])
		return copier->label_sets[id] - 1;

	size_t count = profile_label_count(copier->from, id);
	AUTO(free) struct label *labels = xcalloc(count + 1, sizeof(*labels));
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		labels[kept] = profile_label(copier->from, id, i);
		kept += !copier->dropped_label ||
			strcmp(labels[kept].key, copier->dropped_label) != 0;
	}
	copier->label_sets[id] = profile_intern_labels(copier->to, labels, kept) + 1;
	return copier->label_sets[id] - 1;
}

void copier_add(struct copier *copier, struct stack stack)
{
	copier->stack.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t id =
			frame_path_at(stack.frames, copier->reverses ? stack.depth - 1 - i : i);

		vector_push(&copier->stack, copier_frame(copier, id));
	}
	stack.frames = frame_path_over(copier->stack.items);
	stack.labels_id = copier_labels(copier, stack.labels_id);
	profile_add_stack(copier->to, stack);
}

struct profile *copy_empty(const struct profile *model)
{
	struct profile *profile = profile_new(SIZE_MAX);

	profile_set_info(profile, profile_info(model));
	return profile;
}

struct profile *copy_reversed(const struct profile *profile)
{
	struct copier copier;

	copier_init(&copier, copy_empty(profile), profile);
	copier.reverses = true;
	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		copier_add(&copier, profile_stack(profile, id));
	copier_done(&copier);
	return copier.to;
}
