/* Copies stacks from one profile to another, with only the frames and labels that they use. */
#pragma once

#include "profile/profile.h"

struct copier {
	struct profile *to;
	const struct profile *from;
	bool reverses, drops_addresses;
	bool keeps_limit; /* once `to` is full, a stack keeps only its roots, and is marked */
	const char *dropped_label; /* its key, or NULL */
	const char *host_label; /* for the stacks that have none, or NULL */
	uint32_t *frames, *label_sets, *stacks; /* by id in from: the id in to, plus 1; or 0 */
	struct frame_ids stack;
};

void copier_init(struct copier *copier, struct profile *to, const struct profile *from);
void copier_done(struct copier *copier);

/* Takes an id of from, and gives that in to. */
uint32_t copier_frame(struct copier *copier, uint32_t id);

/* The ids in stack are those of from. Returns false if the limit has cost it its frames. */
bool copier_add(struct copier *copier, struct stack stack);

/* The same for its frames from `first` on, after those of `to` that are in copier->stack. */
void copier_add_onto(struct copier *copier, struct stack stack, size_t first);

/* After the stacks: adds the times of those that were added, all or one by one. */
void copier_add_times(struct copier *copier);
void copier_add_moment(struct copier *copier, struct moment moment);

/* An empty profile without a limit, which describes itself as model does. */
struct profile *copy_empty(const struct profile *model);

/* With the leaves as roots. */
struct profile *copy_reversed(const struct profile *profile);
