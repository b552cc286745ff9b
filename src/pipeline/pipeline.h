/*
 * Ordered events in, a profile and its account out. It needs neither BPF nor root, so tests can
 * drive it with events of their own. It belongs to one thread, but where a function says
 * otherwise. It starts another, which names the samples, and on a large host some that walk them.
 */
#pragma once

#include "files/debug_search.h"
#include "pipeline/attribution.h"
#include "proc/procfs.h"
#include "runtime/runtime.h"
#include "symbol/symbolizer.h"

/* Is shown the samples that the filters admit, by the pipeline's thread. */
struct sample_listener {
	void (*see)(void *context, const struct traced_sample *sample); /* or NULL */
	void *context;
};

struct pipeline_options {
	enum quantity quantity;
	const struct runtime *const *runtimes; /* NULL for runtime_table */
	const struct event_source *source; /* NULL for event_source_none */
	size_t stack_bytes; /* the most to copy of a sleeping thread's stack */
	bool copies_deep_stacks; /* past that, as far as there is room */
	struct grouping grouping;
	struct source_detail detail;
	struct debug_folders debug_folders;
	bool labels; /* stacks say which process, thread and container they are of */
	bool times; /* the profile has a timeline, by the steady clock */
	uint64_t min_wait_ns; /* shorter waits are left out */
	struct selector filter; /* borrowed; on containers and services */
	const char *host; /* borrowed, or NULL */
	bool filters_processes; /* so each selected one is of interest, sampled or not */
	bool hides_exits; /* from the log */
	struct sample_listener listener;
	size_t max_profile_bytes;
	size_t lane_count; /* how many samples may be walked at once; 0 counts as 1 */
	unsigned int cache_doublings; /* of the caches of rules and of names */
};

struct pipeline;

/* It adds to summary, which is borrowed: written samples, processes and exits. */
struct pipeline *pipeline_new(const struct pipeline_options *options, struct summary *summary);
void pipeline_free(struct pipeline *pipeline);
DEFINE_AUTO(struct pipeline *, pipeline_free)

/*
 * Must be shown each event, as early as can be; samples help. Returns whether it brought a strange
 * file or program. From any thread; never blocks.
 */
bool pipeline_see(struct pipeline *pipeline, struct event *event, bool selected);

/* Before sampling starts: reads a process's mappings. False if it has none, or hangs. */
bool pipeline_preload(struct pipeline *pipeline, pid_t pid);

/* Before sampling starts: finds the runtimes of these processes, and tells the source. */
void pipeline_survey(struct pipeline *pipeline, const struct pid_list *pids);

/* Whether the filter on containers lets that one pass; the id may be empty. From any thread. */
bool pipeline_wants_container(struct pipeline *pipeline, const char id[CONTAINER_ID_SIZE]);

/* Before the first batch. period_ns is what a sample of the CPU stands for. Returns 0 or -errno. */
int pipeline_start(struct pipeline *pipeline, uint64_t start_ns, uint64_t period_ns);

/* No time after end_ns is counted. From any thread. */
void pipeline_stop(struct pipeline *pipeline, uint64_t end_ns);

/* As heap_ledger_note_survivors(). */
void pipeline_note_survivors(struct pipeline *pipeline, uint64_t end_ns);

/* Takes the events, and leaves the list empty. No later batch has any from before horizon_ns. */
void pipeline_take(struct pipeline *pipeline, struct event_list *batch, uint64_t horizon_ns);

/* From any thread: the samples written so far, and those that it has left out on purpose. */
struct account pipeline_progress(const struct pipeline *pipeline);
uint64_t pipeline_filtered_samples(const struct pipeline *pipeline);
uint64_t pipeline_blocks_without_room(const struct pipeline *pipeline);

/* Hands over the profile up to end_ns, and goes on with an empty one. Not for the heap. */
struct profile *pipeline_cut(struct pipeline *pipeline, uint64_t end_ns);

/* Completes the summary and the profile, which are not to be read before this or a cut. */
void pipeline_finish(struct pipeline *pipeline);

struct profile *pipeline_profile(const struct pipeline *pipeline);
struct attribution *pipeline_attribution(const struct pipeline *pipeline);
