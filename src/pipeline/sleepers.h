/*
 * Fetches the stacks of threads that a sweep found asleep, without stopping them. A copy starts as
 * soon as its event is seen, and counts only if the thread has not run since the sweep.
 */
#pragma once

#include "event/event.h"
#include "runtime/script/files.h"

struct sleepers {
	struct script_files *script_files; /* borrowed */
	size_t stack_bytes;
	bool copies_deep_stacks;
	bool wants_lines;
};

/* Whether the event is a sample that has registers and awaits its stack. */
bool sleepers_is_sleeper(const struct event *event);

/* These two take such an event. The first never blocks, and may be called from any thread. */
void sleepers_see(const struct sleepers *sleepers, struct event *event);

/*
 * Gives the sample its stack and script frames, if they can be had. They last as long as its early
 * job. Call it once the process's files have been probed. batch is the one that the event is in,
 * and may have gaps.
 */
void sleepers_complete(const struct sleepers *sleepers, struct event *event,
		       const struct event_list *batch);
