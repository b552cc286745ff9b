/*
 * Bounds what one process can cost by mapping code in a loop. Past an allowance, its mappings are
 * no longer decoded. A few blurs stand for them: ranges in which anything may be mapped for a
 * while. It starts zeroed, and belongs to one thread.
 */
#pragma once

#include "event/event.h"

#define FLOOD_SLOTS 127
#define FLOOD_BLURS 8

struct blur {
	uint64_t start, end, since_ns, until_ns;
	uint64_t inode; /* of any file in it, or 0 */
	bool is_untold;
};

struct flooder {
	pid_t pid;
	/* When time will have paid for its mappings. A JIT's flood does not count against files. */
	uint64_t anonymous_paid_ns, files_paid_ns;
	uint64_t blurred_until_ns;
	bool has_untold_blurs;
	struct blur blurs[FLOOD_BLURS];
};

struct flood_guard {
	struct flooder slots[FLOOD_SLOTS]; /* by pid */
	bool has_untold_blurs;
};

/* Whether the mapping is to be reported by itself. If not, a blur covers it. Needs no path. */
bool flood_guard_admits(struct flood_guard *guard, pid_t pid, uint64_t time_ns,
			const struct mapping_event *mapping);

/* A new program has a new allowance. */
void flood_guard_note_exec(struct flood_guard *guard, pid_t pid, struct event_list *events);

/* Appends the blurs that are new or have grown. */
void flood_guard_tell(struct flood_guard *guard, struct event_list *events);
