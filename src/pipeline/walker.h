/*
 * Follows processes through their events, and has their samples walked. It belongs to one thread,
 * but for walker_see(). The processes are shared out among lanes, which on a large host each have a
 * thread. Samples queue up there, and are walked at a flush, or before their process changes.
 */
#pragma once

#include "pipeline/memory_guard.h"
#include "pipeline/naming_queue.h"
#include "pipeline/process_report.h"
#include "proc/procfs.h"

#define WALKER_MAX_LANES 6

struct walker_options {
	const struct runtime *const *runtimes; /* as runtime_table */
	struct runtime_host host;
	size_t sleeper_stack_bytes; /* the most to copy of a sleeping thread; 0 if none is swept */
	bool copies_deep_stacks; /* past that, as far as there is room */
	struct file_store *files; /* borrowed */
	struct process_report report; /* but for its runtimes */
	struct naming_queue *queue; /* borrowed */
	size_t lane_count;
	unsigned int cache_doublings;
};

struct walker;

struct walker *walker_new(const struct walker_options *options);
void walker_free(struct walker *walker);

/* Returns 0 or -errno. */
int walker_start(struct walker *walker);

void walker_guard_caches(struct walker *walker, struct memory_guard *guard);

/* As their namesakes in pipeline.h. */
bool walker_see(struct walker *walker, struct event *event, bool selected);
bool walker_preload(struct walker *walker, pid_t pid);
void walker_survey(struct walker *walker, const struct pid_list *pids);

/* The batch stays borrowed until the next. An event that it is done with may be set to NULL. */
void walker_begin_batch(struct walker *walker, const struct event_list *batch);

/* Takes any event of a process but a sample. */
void walker_apply(struct walker *walker, const struct event *event);

/* Takes the sample at that place in the batch. One that is bare gets no frames. */
void walker_walk(struct walker *walker, size_t index, bool is_bare);

/* Takes an event that needs no walk, but must keep its place among its process's samples. */
void walker_pass_on(struct walker *walker, struct event *event);

/* Returns once all that it has taken is in the naming queue. Due before any call below. */
void walker_flush(struct walker *walker);

/* Whether some walk so far has needed its process alive. */
bool walker_reads_live_memory(const struct walker *walker);

/* This sweeps the file store. */
void walker_tidy(struct walker *walker, uint64_t horizon_ns);

/* To be called every few minutes. */
void walker_expire(struct walker *walker);

/* Completes the summary's lists. */
void walker_finish(struct walker *walker);
