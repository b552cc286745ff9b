/*
 * Who ran what, when. It takes the events in the order of time, so each sample finds its process
 * as it was at that moment. A process is known by pid, start time and number of execs, which
 * every sample carries: a fork or exec that was missed never lends old mappings to new code.
 * It belongs to one thread.
 */
#pragma once

#include "process/lookahead.h"
#include "process/process.h"

#define PROCESS_TABLE_MAX 131072

struct process_listener {
	/* Once for each process that ends. */
	void (*exited)(void *context, const struct process *process, const struct event *exit);
	/* A program that was sampled leaves the table, by exec, by exit or at the end. */
	void (*retired)(void *context, struct process *process);
	void *context;
};

struct process_table;

/* Borrows store and lookahead, which must have seen every event before the table does. */
struct process_table *process_table_new(struct file_store *store, struct lookahead *lookahead,
					struct process_listener listener);
void process_table_free(struct process_table *table);

/* Takes any event but a sample. */
void process_table_apply(struct process_table *table, const struct event *event);

/*
 * Reads a process in before sampling starts, when no sample can be older than the reading. Returns
 * whether it could.
 */
bool process_table_preload(struct process_table *table, pid_t pid);

/*
 * If the first of these events is a sample whose process must be read again, as all must after a
 * gap, starts to read those of the next samples too. Each reading waits for the events that were
 * on their way, and thousands of such waits in a row would take minutes.
 */
void process_table_read_ahead(struct process_table *table, struct event *const *events,
			      size_t count);

enum event_reach {
	REACH_NONE,
	REACH_OWN_PROCESS,
	REACH_ALL_PROCESSES,
};

/* Whose program the event may end, or whose mappings it may change, if it is taken next. */
enum event_reach process_table_reach(const struct process_table *table, const struct event *event);

/* Counts a sample, and returns its process, which is good until an event reaches it. */
struct process *process_table_sample(struct process_table *table, const struct event *event);

/*
 * For code at no known address: reads the mappings again, if that is due. True if it did. While no
 * other function is called, several threads may call this one, each for processes of its own.
 */
bool process_table_refresh(struct process_table *table, struct process *process, uint64_t time_ns);

/* Lets go of the processes that ended before horizon_ns, and of their files. */
void process_table_end_batch(struct process_table *table, uint64_t horizon_ns);

void process_table_for_each(const struct process_table *table,
			    void (*visit)(void *context, const struct process *process),
			    void *context);

void process_table_retire_all(struct process_table *table);

/* Forgets that many bytes of mappings, to be read again: the largest first. False if none. */
bool process_table_evict(struct process_table *table, size_t bytes);

/* Returns once its files have been opened and looked at, or given up. */
void process_table_wait_for_files(const struct process *process);
