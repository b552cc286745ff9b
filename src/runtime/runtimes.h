/*
 * All that the pipeline knows of language runtimes. Each kind of support hangs on these calls.
 * It belongs to the unwinding thread, but for runtimes_see().
 */
#pragma once

#include "event/event.h"
#include "process/process.h"
#include "runtime/cpython/codes.h"
#include "unwind/unwinder.h"

struct runtimes;

/* Is told, from any thread, that samples should come at once until then: they need live memory. */
struct runtime_urger {
	void (*urge)(void *context, uint64_t until_ns); /* may be NULL */
	void *context;
};

struct runtimes *runtimes_new(struct runtime_urger urger, struct python_forgetter forgetter,
			      bool wants_lines);
void runtimes_free(struct runtimes *runtimes);

/* Must be shown each event but a sample, as early as can be. Never blocks. */
void runtimes_see(struct runtimes *runtimes, const struct event *event, bool selected);

/* Before a batch's samples are walked. Even one that is then left out may describe Python code. */
void runtimes_begin_batch(struct runtimes *runtimes, const struct event_list *batch);

/* For a sample that got its Python frames after its batch began. */
void runtimes_learn(struct runtimes *runtimes, const struct event *sample);

/* Walks a sample's stack, with the help of its runtime. The names last until the next call. */
struct user_stack_trace runtimes_walk(struct runtimes *runtimes, struct unwinder *unwinder,
				      struct process *process, const struct event *sample);

/* Whether the samples so far have asked for short batches at that time. */
bool runtimes_are_urgent(const struct runtimes *runtimes, uint64_t time_ns);

/* After the walk: adds Python's frames and names generated code. Both last until the next call. */
void runtimes_name_frames(struct runtimes *runtimes, const struct event *sample,
			  struct user_stack_trace *trace);

/* Before it is retired: the version of a program's runtime, to free, or NULL. */
char *runtimes_version(const struct runtimes *runtimes, const struct process *process);

/* For a sampled program that has ended. Returns its runtime's name, to free, or NULL. */
char *runtimes_retire(struct runtimes *runtimes, const struct process *process);

void runtimes_end_batch(struct runtimes *runtimes, uint64_t horizon_ns);

/* To be called every few minutes. Forgets names that are probably of code that is gone. */
void runtimes_expire(struct runtimes *runtimes);

/* Once all are retired: logs, for each runtime that left many frames unnamed, what would help. */
void runtimes_advise(const struct runtimes *runtimes);

/* Frees about that many bytes of names that can be read again. Returns whether it had any. */
bool runtimes_evict(struct runtimes *runtimes, size_t bytes);
