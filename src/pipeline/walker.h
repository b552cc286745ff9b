/*
 * Follows processes through their events, and turns their samples into walked ones. It belongs to
 * one thread, but for walker_see(). Its state is by process, which leaves room for several, each
 * with a giver of its own. They would have to share the watching and sweeping of the file store.
 */
#pragma once

#include "pipeline/memory_guard.h"
#include "pipeline/process_report.h"
#include "pipeline/walked_sample.h"
#include "proc/procfs.h"

struct walker_options {
	const struct runtime *const *runtimes; /* as runtime_table */
	struct runtime_host host;
	size_t sleeper_stack_bytes; /* the most to copy of a sleeping thread; 0 if none is swept */
	struct file_store *files; /* borrowed */
	struct process_report report; /* but for its runtimes */
};

struct walker;

struct walker *walker_new(const struct walker_options *options);
void walker_free(struct walker *walker);

void walker_enlarge(struct walker *walker, unsigned int doublings);
void walker_guard_caches(struct walker *walker, struct memory_guard *guard);

/* As their namesakes in pipeline.h. */
bool walker_see(struct walker *walker, struct event *event, bool selected);
void walker_preload(struct walker *walker, pid_t pid);
void walker_survey(struct walker *walker, const struct pid_list *pids);

/* The batch stays borrowed until the next. An event that it is done with may be set to NULL. */
void walker_begin_batch(struct walker *walker, const struct event_list *batch);

/* Takes any event of a process but a sample. */
void walker_apply(struct walker *walker, const struct event *event);

/*
 * Walks the sample at that place in the batch, whose traced form the result has already. Unless it
 * is bare, the result gets frames, which last until the next call or the end of the event.
 */
void walker_walk(struct walker *walker, size_t index, struct walked_sample *walked);

/* Whether some walk so far has needed its process alive. */
bool walker_reads_live_memory(const struct walker *walker);

/* This sweeps the file store. */
void walker_tidy(struct walker *walker, uint64_t horizon_ns);

/* To be called every few minutes. */
void walker_expire(struct walker *walker);

/* Completes the summary's lists. */
void walker_finish(struct walker *walker);
