#include "agent/push/part.h"

#include <ctype.h>

#include "profile/copy.h"

#define MAX_MOMENTS_OF_A_STACK 16384

/* Pyroscope refuses a '-' in a type, and joins types with ':'. */
static char *plain_type(char *type)
{
	for (char *at = type; at && *at; at++) {
		if (!isalnum((unsigned char)*at))
			*at = '_';
	}
	return type;
}

/* Stores name a profile after its period's type. */
static void describe(struct profile *part)
{
	struct profile_info info = *profile_info(part);
	AUTO(free) char *type = NULL;
	AUTO(free) char *counted = info.counted.type ? xstrdup(info.counted.type) : NULL;

	/* The account holds only for the whole. */
	info.taken = info.written = info.complete = info.lost = 0;
	if (info.period && info.weighed.type) {
		type = xstrdup(info.weighed.type);
	} else if (!quantity_has_waits(info.counted.quantity) && !info.spaced.type && info.event) {
		type = xasprintf("%s_samples", info.event);
		info.weighed.unit = "count";
		info.period = 1;
	}
	info.weighed.type = plain_type(type);
	info.counted.type = plain_type(counted);
	profile_set_info(part, &info);
}

static bool is_label(enum group_key key)
{
	return key == GROUP_POD || key == GROUP_CONTAINER;
}

struct profile *push_part_new(const struct profile *whole, const struct grouping *grouping,
			      const uint32_t *stack_ids, size_t stack_count, bool keeps_times)
{
	struct frame_ids frames = { 0 };
	struct copier copier;

	copier_init(&copier, copy_empty(whole), whole);
	copier.dropped_label = LABEL_PID;
	describe(copier.to);
	for (size_t i = 0; i < stack_count; i++) {
		struct stack stack = profile_stack(whole, stack_ids[i]);
		/* In a profile that ran out of memory, the roots may be all that tells whose it is.
		 */
		bool is_grouped =
			stack.labels_id && profile_root_count(whole, stack) == grouping->count;

		frames.count = 0;
		for (size_t at = 0; at < stack.depth; at++) {
			if (!is_grouped || at >= grouping->count || !is_label(grouping->keys[at]))
				vector_push(&frames, frame_path_at(stack.frames, at));
		}
		stack.frames = frame_path_over(frames.items);
		stack.depth = frames.count;
		copier_add(&copier, stack);
	}
	if (keeps_times)
		copier_add_times(&copier);
	/* More stacks are split among more parts. */
	if (stack_count == 1)
		profile_coarsen_times(copier.to, MAX_MOMENTS_OF_A_STACK);
	vector_done(&frames);
	copier_done(&copier);
	return copier.to;
}
