/* Named samples whose time is not known yet. Each can be written many times, to many profiles. */
#pragma once

#include "pipeline/attribution.h"
#include "profile/copy.h"

/* Where they go, and what they take together. */
struct untimed_stacks {
	struct attribution *attribution;
	struct profile *profile; /* whose ids the frames have */
	size_t bytes;
};

/* From then on, stacks are kept without their frames. */
bool untimed_stacks_are_short(const struct untimed_stacks *stacks);
/* From then on, nothing more should be kept. */
bool untimed_stacks_are_full(const struct untimed_stacks *stacks);

/* A copy, whose count enters the account with its first write. */
struct traced_sample untimed_stack_keep(struct untimed_stacks *stacks,
					const struct traced_sample *sample);
/* One of the same thread that stands for no sample, and whose only frame is [unknown]. */
struct traced_sample untimed_stack_of_thread(struct untimed_stacks *stacks,
					     const struct traced_sample *sample);
void untimed_stack_done(struct untimed_stacks *stacks, struct traced_sample *kept);

/* Puts the waker's frames on top of a wait that is kept, and enters it into the account. */
void untimed_stack_add_waker(struct untimed_stacks *stacks, struct traced_sample *kept,
			     const struct traced_sample *waker);

bool untimed_stack_has_names_of(const struct traced_sample *kept,
				const struct traced_sample *sample);

/* Time that a stack has spent, between from_ns and until_ns. */
struct spent_time {
	enum activity activity;
	uint64_t us; /* may be 0 */
	uint64_t from_ns, until_ns;
	uint32_t waits;
	uint64_t longest_ns;
};

void untimed_stack_write(struct untimed_stacks *stacks, struct traced_sample *kept,
			 struct spent_time spent);

/* Gives its frames the ids of another profile. */
void untimed_stack_move(struct traced_sample *kept, struct copier *copier);
