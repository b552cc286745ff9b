/*
 * Which program has had the most stacks cut for one reason, and where, so that advice can name it.
 * It counts in fixed room, and finds any program that has over a quarter of them. It starts zeroed.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define CULPRIT_SLOTS 4

struct culprit {
	char comm[16];
	pid_t pid; /* the latest, since a command may be run many times */
	char frame[96]; /* where most of its stacks end, if most end in one place; cut to fit */
	uint64_t samples, frame_lead;
};

struct culprits {
	struct culprit slots[CULPRIT_SLOTS];
};

/* frame is the outermost that was found, or "". */
void culprits_add(struct culprits *culprits, const char *comm, pid_t pid, const char *frame,
		  uint64_t samples);

/* NULL if there has been none. */
const struct culprit *culprits_worst(const struct culprits *culprits);
