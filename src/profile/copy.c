#include "profile/copy.h"

#include <string.h>

#include "profile/waits.h"

void copier_init(struct copier *copier, struct profile *to, const struct profile *from)
{
	*copier = (struct copier){
		.to = to,
		.from = from,
		.frames = xcalloc(profile_frame_count(from) + 1, sizeof(uint32_t)),
		.label_sets = xcalloc(profile_label_set_count(from) + 1, sizeof(uint32_t)),
		.stacks = xcalloc(profile_stack_count(from) + 1, sizeof(uint32_t)),
	};
}

void copier_done(struct copier *copier)
{
	free(copier->frames);
	free(copier->label_sets);
	free(copier->stacks);
	vector_done(&copier->stack);
}

uint32_t copier_frame(struct copier *copier, uint32_t id)
{
	if (copier->frames[id])
		return copier->frames[id] - 1;

	struct frame frame = profile_frame(copier->from, id);

	/* An inlined frame shares its address with the frame before, which is another one now. */
	if (copier->reverses || copier->drops_addresses) {
		frame.mapping_id = PROFILE_NONE;
		frame.address = 0;
		frame.unshown = NULL;
		frame.system_name = NULL; /* so that it can tell the kind */
	}
	if (frame.mapping_id != PROFILE_NONE)
		frame.mapping_id = profile_intern_mapping(
			copier->to, profile_mapping(copier->from, frame.mapping_id));
	copier->frames[id] = profile_intern_frame(copier->to, frame) + 1;
	return copier->frames[id] - 1;
}

static uint32_t copy_labels(struct copier *copier, uint32_t id)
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
	if (copier->host_label && !profile_label_text(copier->from, id, LABEL_HOST))
		labels[kept++] = (struct label){ .key = LABEL_HOST, .text = copier->host_label };
	copier->label_sets[id] = profile_intern_labels(copier->to, labels, kept) + 1;
	return copier->label_sets[id] - 1;
}

static void add_frames_in_hand(struct copier *copier, struct stack stack, uint32_t labels_id)
{
	stack.frames = frame_path_over(copier->stack.items);
	stack.depth = copier->stack.count;
	stack.labels_id = labels_id;
	copier->stacks[stack.id] = profile_add_stack(copier->to, stack) + 1;
}

void copier_add_onto(struct copier *copier, struct stack stack, size_t first)
{
	vector_reserve(&copier->stack, copier->stack.count + stack.depth);
	for (size_t i = first; i < stack.depth; i++) {
		uint32_t id =
			frame_path_at(stack.frames, copier->reverses ? stack.depth - 1 - i : i);

		copier->stack.items[copier->stack.count++] = copier_frame(copier, id);
	}
	add_frames_in_hand(copier, stack, copy_labels(copier, stack.labels_id));
}

/* Labels stay as long as they can, since they say whose samples these were. */
static void add_roots_only(struct copier *copier, struct stack stack)
{
	bool has_reserve = !profile_has_used_reserve(copier->to);
	size_t root_count = has_reserve ? profile_root_count(copier->from, stack) : 0;
	enum marker wait = waits_split(copier->from, stack).wait;

	for (size_t i = 0; i < root_count; i++)
		vector_push(&copier->stack, copier_frame(copier, frame_path_at(stack.frames, i)));
	vector_push(&copier->stack, profile_marker(copier->to, MARKER_TRUNCATED));
	if (wait != MARKER_NONE)
		vector_push(&copier->stack, profile_marker(copier->to, wait));
	add_frames_in_hand(copier, stack,
			   has_reserve ? copy_labels(copier, stack.labels_id) : PROFILE_NONE);
}

bool copier_add(struct copier *copier, struct stack stack)
{
	bool has_room = !copier->keeps_limit || !profile_is_full(copier->to);

	copier->stack.count = 0;
	if (has_room)
		copier_add_onto(copier, stack, 0);
	else
		add_roots_only(copier, stack);
	return has_room;
}

void copier_add_moment(struct copier *copier, struct moment moment)
{
	if (!copier->stacks[moment.stack_id])
		return;
	moment.stack_id = copier->stacks[moment.stack_id] - 1;
	profile_add_moment(copier->to, moment);
}

void copier_add_times(struct copier *copier)
{
	const struct timeline *timeline = profile_timeline(copier->from);

	profile_note_grain(copier->to, timeline->grain_us);
	vector_for_each(moment, timeline)
		copier_add_moment(copier, *moment);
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
	copier_add_times(&copier);
	copier_done(&copier);
	return copier.to;
}
