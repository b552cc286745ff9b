/* A named stack whose time is not known yet. It can be written many times, to many profiles. */
#pragma once

#include "pipeline/attribution.h"
#include "profile/copy.h"

/* Where such stacks go, and what they take together. */
struct stack_keeper {
	struct attribution *attribution;
	struct profile *profile; /* whose ids the frames have */
	size_t bytes;
};

struct kept_stack {
	pid_t pid, tid;
	uint32_t cpu;
	char comm[COMM_SIZE], thread_comm[COMM_SIZE];
	char *cgroup_name;

	struct frame_ids frames;
	struct verdict verdict;
	uint64_t unwritten_samples; /* they enter the account with the first write */
};

/* From then on, stacks are kept without their frames. */
bool stack_keeper_is_short(const struct stack_keeper *keeper);
/* From then on, nothing more should be kept. */
bool stack_keeper_is_full(const struct stack_keeper *keeper);

/* Notes whose it is. It has no frames yet, and stands for no sample. */
void kept_stack_init(struct stack_keeper *keeper, struct kept_stack *kept,
		     const struct event *sample);
void kept_stack_done(struct stack_keeper *keeper, struct kept_stack *kept);

bool kept_stack_has_names_of(const struct kept_stack *kept, const struct sample *sample);

void kept_stack_set_frames(struct stack_keeper *keeper, struct kept_stack *kept,
			   const struct frame_ids *frames, struct verdict verdict,
			   uint64_t samples);

/* Adds it to the profile, with one more frame unless leaf is MARKER_COUNT. us may be 0. */
void kept_stack_write(struct stack_keeper *keeper, struct kept_stack *kept, enum marker leaf,
		      uint64_t us);

/* Gives its frames the ids of another profile. */
void kept_stack_move(struct kept_stack *kept, struct copier *copier);
