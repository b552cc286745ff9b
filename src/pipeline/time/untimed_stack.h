/* A named stack whose time is not known yet. It can be written many times, to many profiles. */
#pragma once

#include "pipeline/attribution.h"
#include "profile/copy.h"

/* Where such stacks go, and what they take together. */
struct untimed_stacks {
	struct attribution *attribution;
	struct profile *profile; /* whose ids the frames have */
	size_t bytes;
};

struct untimed_stack {
	pid_t pid, tid;
	uint32_t cpu;
	char comm[COMM_SIZE], thread_comm[COMM_SIZE];
	char *cgroup_name;

	struct frame_ids frames;
	struct stack_quality quality;
	uint64_t unwritten_samples; /* they enter the account with the first write */
};

/* From then on, stacks are kept without their frames. */
bool untimed_stacks_is_short(const struct untimed_stacks *stacks);
/* From then on, nothing more should be kept. */
bool untimed_stacks_is_full(const struct untimed_stacks *stacks);

/* Notes whose it is. It has no frames yet, and stands for no sample. */
void untimed_stack_init(struct untimed_stacks *stacks, struct untimed_stack *kept,
			const struct event *sample);
void untimed_stack_done(struct untimed_stacks *stacks, struct untimed_stack *kept);

bool untimed_stack_has_names_of(const struct untimed_stack *kept, const struct sample *sample);

void untimed_stack_set_frames(struct untimed_stacks *stacks, struct untimed_stack *kept,
			      const struct frame_ids *frames, struct stack_quality quality,
			      uint64_t samples);

/* Adds it to the profile, with one more frame unless leaf is MARKER_COUNT. us may be 0. */
void untimed_stack_write(struct untimed_stacks *stacks, struct untimed_stack *kept,
			 enum marker leaf, uint64_t us);

/* Gives its frames the ids of another profile. */
void untimed_stack_move(struct untimed_stack *kept, struct copier *copier);
