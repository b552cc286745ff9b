/*
 * Fetches the stacks of threads that a sweep found asleep, without stopping them. A copy starts as
 * soon as its event is seen, and counts only if the thread has not run since the sweep.
 */
#pragma once

#include "capture/python_file.h"
#include "event/event.h"

struct sleepers;

struct sleepers *sleepers_new(size_t stack_bytes, bool wants_lines);
void sleepers_free(struct sleepers *sleepers);

/* From any thread. */
void sleepers_add_python_file(struct sleepers *sleepers, const struct python_file *file);

/* Whether the event is a sample that has registers and awaits its stack. */
bool sleepers_is_sleeper(const struct event *event);

/* These two take such an event. The first never blocks, and may be called from any thread. */
void sleepers_see(struct sleepers *sleepers, struct event *event);

/*
 * Gives the sample its stack and Python frames, if they can be had. They last as long as its
 * early_job. Call it once the process's files have been examined for an interpreter. batch is
 * the one that the event is in.
 */
void sleepers_complete(struct sleepers *sleepers, struct event *event,
		       const struct event_list *batch);
