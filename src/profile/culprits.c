#include "profile/culprits.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"

/* A newcomer takes over the count of the least, as in the Space-Saving algorithm. */
static struct culprit *slot_for(struct culprits *culprits, const char *comm)
{
	struct culprit *least = culprits->slots;

	for (struct culprit *slot = least; slot < culprits->slots + CULPRIT_SLOTS; slot++) {
		if (slot->samples && strcmp(slot->comm, comm) == 0)
			return slot;
		if (slot->samples < least->samples)
			least = slot;
	}
	snprintf(least->comm, sizeof(least->comm), "%s", comm);
	least->frame_lead = 0;
	return least;
}

void culprits_add(struct culprits *culprits, const char *comm, pid_t pid, const char *frame,
		  uint64_t samples)
{
	struct culprit *culprit = slot_for(culprits, comm);

	culprit->pid = pid;
	culprit->samples += samples;
	if (strncmp(culprit->frame, frame, sizeof(culprit->frame) - 1) == 0) {
		culprit->frame_lead += samples;
	} else if (culprit->frame_lead >= samples) {
		culprit->frame_lead -= samples;
	} else {
		snprintf(culprit->frame, sizeof(culprit->frame), "%s", frame);
		culprit->frame_lead = samples - culprit->frame_lead;
	}
}

const struct culprit *culprits_worst(const struct culprits *culprits)
{
	const struct culprit *worst = culprits->slots;

	for (size_t i = 1; i < CULPRIT_SLOTS; i++) {
		if (culprits->slots[i].samples > worst->samples)
			worst = &culprits->slots[i];
	}
	return worst->samples ? worst : NULL;
}
