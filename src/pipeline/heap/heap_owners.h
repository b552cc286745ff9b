/*
 * The programs that own blocks, and which of them still count as having their memory once they
 * have ended. It is part of heap_ledger.h, which gives the rule, and is under its lock.
 */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "event/event.h"
#include "pipeline/heap/mapped_ranges.h"

/* One program that a process ran. */
struct heap_owner {
	pid_t pid;
	struct mapped_ranges ranges;
	uint64_t began_ns; /* with its first block */
	uint64_t ended_ns; /* or 0 */
	uint64_t last_bytes; /* in use; set at the finish */
	size_t block_count;
	bool is_oom_victim;
	bool is_tallied;
	bool is_settled; /* it had ended by the last sweep */
	bool is_gone; /* and so is its memory */
};

struct heap_owners {
	VECTOR(struct heap_owner *) all;
	struct table latest; /* by pid */
	size_t range_count; /* of them all */
	uint64_t outlived_ns; /* the end, if a chosen process was left */
};

void heap_owners_init(struct heap_owners *owners);
void heap_owners_done(struct heap_owners *owners);

/* The program that the process runs now, which is added if it is new. */
struct heap_owner *heap_owners_get(struct heap_owners *owners, pid_t pid);

/* A fork, an exec or an exit ends the program of its pid. Other events do nothing. */
void heap_owners_apply(struct heap_owners *owners, const struct event *event);

/* Sets is_gone in those that have been outlived. */
void heap_owners_find_gone(struct heap_owners *owners, uint64_t horizon_ns);

/* Of those that ended last, some came after others. Leaves those that had the most together. */
void heap_owners_keep_fullest_moment(struct heap_owners *owners);

/* Frees those that are gone, and have no block left. */
void heap_owners_forget_empty(struct heap_owners *owners);
