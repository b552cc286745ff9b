/*
 * Walks the samples of some processes, and gives them to the namer, in their order with those
 * processes' reports of waits. The samples queue up until the lane is run, and the process table
 * must leave their processes alone until then.
 *
 * One thread at a time uses a lane. Several lanes can run at once, while the table stands still.
 */
#pragma once

#include "pipeline/naming_queue.h"
#include "runtime/runtimes.h"

/* What all lanes borrow. */
struct lane_options {
	struct process_table *processes;
	struct runtimes *runtimes;
	struct naming_queue *queue;
	unsigned int cache_doublings;
	struct event_source source;
};

struct lane;

struct lane *lane_new(const struct lane_options *options);
void lane_free(struct lane *lane);

/* Takes the event. A sample without a process is passed on without frames. */
void lane_add(struct lane *lane, struct event *event, struct process *process);
bool lane_has_work(const struct lane *lane);

/* Passes on all that it has queued. */
void lane_run(struct lane *lane);
/* The same for one process. Some of it may stay in the lane's giver, until the next lane_run(). */
void lane_run_process(struct lane *lane, pid_t pid);

void lane_tidy(struct lane *lane);
