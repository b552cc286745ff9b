/*
 * Servers copy their code to huge pages, and put those in the place of the file's mapping. The
 * kernel then shows anonymous memory, or a file in memory or on hugetlbfs, as it does for a JIT.
 *
 * Such a mapping may be a copy if it lies where a file's code belongs: in the range that the exec
 * gave to the program's, or just before a later part of a library. Each page counts as the file's
 * only once its bytes have been seen to be the same.
 */
#pragma once

#include "process/address_space.h"

struct regions {
	struct region *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct moved_text {
	struct regions copies; /* they hold their claims, which have been started */
	struct regions suspects; /* without claims: the mappings that were compared */
	struct file_claim *executable; /* one of the copies', or NULL */
	bool is_undecided; /* a later look may find more */
};

/* These two go by the mapping alone. The second is what a move to huge pages leaves. */
bool moved_text_may_be(const struct mapping_event *mapping);
bool moved_text_is_likely(const struct mapping_event *mapping);

/* Fills in found, which starts zeroed. Blocks: call it from a job. */
void moved_text_find(struct file_store *store, pid_t pid, struct moved_text *found);
void moved_text_done(struct moved_text *found);
