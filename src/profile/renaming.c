#include "profile/renaming.h"

struct replacement {
	size_t first, count; /* in new_ids */
};

void renaming_init(struct renaming *renaming, const struct profile *from, bool drops_addresses)
{
	*renaming = (struct renaming){ .replacements = xcalloc(profile_frame_count(from) + 1,
							       sizeof(struct replacement)) };
	copier_init(&renaming->copier, copy_empty(from), from);
	renaming->copier.drops_addresses = drops_addresses;
}

void renaming_set(struct renaming *renaming, uint32_t frame_id, const struct frame *calls,
		  size_t count)
{
	const struct copier *copier = &renaming->copier;
	struct frame old = profile_frame(copier->from, frame_id);
	uint32_t mapping_id = PROFILE_NONE;

	if (old.mapping_id != PROFILE_NONE && !copier->drops_addresses)
		mapping_id = profile_intern_mapping(copier->to,
						    profile_mapping(copier->from, old.mapping_id));
	renaming->replacements[frame_id] = (struct replacement){ renaming->new_ids.count, count };
	for (size_t i = 0; i < count; i++) {
		struct frame frame = calls[i];

		frame.mapping_id = mapping_id;
		frame.address = copier->drops_addresses ? 0 : old.address;
		vector_push(&renaming->new_ids, profile_intern_frame(copier->to, frame));
	}
}

static size_t count_inlined_after(const struct profile *profile, struct stack stack, size_t at)
{
	struct frame outer = profile_frame(profile, frame_path_at(stack.frames, at));
	size_t count = 0;

	for (; at + 1 + count < stack.depth; count++) {
		struct frame inner =
			profile_frame(profile, frame_path_at(stack.frames, at + 1 + count));

		if (inner.kind != FRAME_INLINED || inner.mapping_id != outer.mapping_id ||
		    inner.address != outer.address)
			break;
	}
	return count;
}

static void copy_stack(struct renaming *renaming, struct stack stack)
{
	struct copier *copier = &renaming->copier;

	copier->stack.count = 0;
	for (size_t at = 0; at < stack.depth; at++) {
		uint32_t id = frame_path_at(stack.frames, at);
		struct replacement by = renaming->replacements[id];

		if (!by.count) {
			vector_push(&copier->stack, copier_frame(copier, id));
			continue;
		}

		size_t had = by.count > 1 ? count_inlined_after(copier->from, stack, at) : 0;

		for (size_t i = 0; i < (had || renaming->adds_inlined ? by.count : 1); i++)
			vector_push(&copier->stack, renaming->new_ids.items[by.first + i]);
		at += had;
	}
	copier_add_onto(copier, stack, stack.depth);
}

void renaming_finish(struct renaming *renaming, struct profile **profile)
{
	struct copier *copier = &renaming->copier;
	struct profile *unused = copier->to;

	if (renaming->new_ids.count || copier->drops_addresses) {
		for (uint32_t id = 0; id < profile_stack_count(copier->from); id++)
			copy_stack(renaming, profile_stack(copier->from, id));
		copier_add_times(copier);
		unused = *profile;
		*profile = copier->to;
	}
	profile_free(unused);
	copier_done(copier);
	free(renaming->replacements);
	vector_done(&renaming->new_ids);
}
