#include "capture/bpf/stack_gaps.h"

_Static_assert(THREAD_GAPS == MAX_STACK_GAPS, "a lesson fits");

static bool is_outdated(const struct thread_gap *old, const struct stack_lesson *lesson)
{
	if (old->start >= old->end || lesson->missed_address - old->start < old->end - old->start)
		return true;
	for (size_t i = 0; i < lesson->gap_count; i++) {
		if (lesson->gaps[i].start < old->end && old->start < lesson->gaps[i].end)
			return true;
	}
	/* One that the sampler cannot check is good only until a walk has got past it. */
	return !old->slot;
}

void stack_gaps_learn(struct thread_gaps *known, pid_t tid, const struct stack_lesson *lesson)
{
	struct thread_gaps next = { .tid = (__u32)tid };
	size_t count = 0;

	if (known->tid != next.tid && !lesson->gap_count)
		return;
	for (; count < lesson->gap_count; count++) {
		const struct stack_gap *gap = &lesson->gaps[count];

		next.gaps[count] =
			(struct thread_gap){ gap->start, gap->end, gap->slot, gap->return_address };
	}
	for (size_t i = 0; known->tid == next.tid && i < THREAD_GAPS && count < THREAD_GAPS; i++) {
		if (!is_outdated(&known->gaps[i], lesson))
			next.gaps[count++] = known->gaps[i];
	}
	*known = next;
}
