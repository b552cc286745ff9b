/*
 * All that the pipeline knows of language runtimes: it calls each of a table in turn. It belongs to
 * one thread, but for runtimes_see(). While that thread waits, several others may each foresee,
 * walk and name the samples of processes of their own.
 */
#pragma once

#include "process/process_table.h"
#include "runtime/runtime.h"
#include "runtime/script/files.h"

struct runtimes;

/* table is runtime_table, or a test's own. It watches the store. */
struct runtimes *runtimes_new(const struct runtime *const *table, struct file_store *store,
			      struct runtime_host host);
/* All processes must have been retired. The host's source is not called after this. */
void runtimes_free(struct runtimes *runtimes);

/* What one of those threads needs for itself. */
struct runtimes_scratch *runtimes_scratch_new(const struct runtimes *runtimes);
void runtimes_scratch_free(struct runtimes_scratch *scratch);

struct script_files *runtimes_script_files(const struct runtimes *runtimes);

/* Must be shown each event but a sample, as early as can be. Never blocks. */
void runtimes_see(struct runtimes *runtimes, const struct event *event, bool selected);

/* Before a batch's samples are walked. Even one that is then left out may describe script code. */
void runtimes_begin_batch(struct runtimes *runtimes, const struct event_list *batch);

/* For each of the samples that are about to be walked. */
void runtimes_foresee(const struct process *process, const struct event *sample);

/* For a sample that got its script frames after its batch began. */
void runtimes_learn(struct runtimes *runtimes, const struct event *sample);

/* Walks a sample's stack, with the help of its runtimes. The names last until the next call. */
struct user_stack_trace runtimes_walk(struct runtimes *runtimes, struct unwinder *unwinder,
				      struct process *process, const struct event *sample);

/* Whether any has been attached that does. */
bool runtimes_read_live_memory(const struct runtimes *runtimes);

/* After the walk: adds script frames, and names generated code. Both last until the next call. */
void runtimes_name_frames(struct runtimes *runtimes, struct runtimes_scratch *scratch,
			  struct process *process, const struct event *sample,
			  struct user_stack_trace *trace);

/* For each exit and each beginning of an exec. */
struct runtime_remains runtimes_end_program(struct runtimes *runtimes, const struct event *event);

struct runtime_description {
	char *name, *version; /* to free; NULL if unknown */
};

/* For a sampled program that has ended. */
struct runtime_description runtimes_retire(struct runtimes *runtimes, struct process *process);

void runtimes_tidy(struct runtimes *runtimes, uint64_t horizon_ns);

/* To be called every few minutes. Forgets names that are probably of code that is gone. */
void runtimes_expire(const struct process_table *processes);

/* Frees about that many bytes of names that can be read again. Returns whether it had any. */
bool runtimes_evict(struct runtimes *runtimes, const struct process_table *processes, size_t bytes);

/* Once all are retired: logs, for each runtime that left many frames unnamed, what would help. */
void runtimes_advise(const struct runtimes *runtimes);
