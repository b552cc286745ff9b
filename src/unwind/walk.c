#include "unwind/walk.h"

/* Bounds the time that one sample can cost. A later walk of the same stack gets further. */
#define MAX_MISSES_PER_WALK 2048

bool walk_add_frame(struct walk *walk, const struct position *position)
{
	struct unwinder *unwinder = walk->unwinder;

	if (unwinder->frames.count == UNWIND_MAX_FRAMES ||
	    unwinder->rules.miss_count - walk->first_miss_count > MAX_MISSES_PER_WALK)
		return false;
	vector_push(&unwinder->frames, position->frame);
	return true;
}

void walk_mark_signal_return(struct walk *walk, const struct position *position)
{
	struct user_frame *last = &walk->unwinder->frames.items[walk->unwinder->frames.count - 1];

	if (!position->is_return)
		return;
	*last = walk_locate(walk, position->frame.address + 1, false).frame;
	last->sp = position->frame.sp;
}

unsigned int walk_traits(struct walk *walk, const struct position *position)
{
	switch (position->frame.code.kind) {
	case CODE_UNMAPPED:
		return 0;
	case CODE_BINARY:
		return rule_cache_traits(&walk->unwinder->rules, walk->arch,
					 position_site(position));
	default:
		return SITE_RETURNED_TO;
	}
}
