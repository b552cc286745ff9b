/*
 * Ordered events in, a profile and its account out. It needs neither BPF nor root, so tests can
 * drive it with events of their own. It belongs to one thread, but for pipeline_see().
 */
#pragma once

#include "base/cleanup.h"
#include "event/event.h"
#include "files/debug_search.h"
#include "pipeline/attribution.h"
#include "process/lookahead.h"
#include "profile/profile.h"
#include "profile/summary.h"
#include "runtime/cpython/interpreters.h"
#include "runtime/runtimes.h"
#include "symbol/symbolizer.h"

struct pipeline_options {
	enum quantity quantity;
	size_t stack_bytes; /* the most to copy of a sleeping thread's stack */
	struct grouping grouping;
	struct source_detail detail;
	struct debug_folders debug_folders;
	bool labels; /* stacks say which process, thread and container they are of */
	struct container_filter containers;
	struct cgroup_excluder excluder;
	struct runtime_urger urger;
	struct python_listener python_listener;
	struct python_forgetter python_forgetter;
	bool filters_processes; /* so each selected one is of interest, sampled or not */
	bool hides_exits; /* from the log */
	size_t max_profile_bytes;
	uint64_t gather_ns; /* the capture's */
	struct lookahead_source source;
};

struct pipeline;

/* It adds to summary, which is borrowed: written samples, processes and exits. */
struct pipeline *pipeline_new(const struct pipeline_options *options, struct summary *summary);
void pipeline_free(struct pipeline *pipeline);
DEFINE_AUTO(struct pipeline *, pipeline_free)

/* Before the first batch: doubles the caches of rules and of names so many times. */
void pipeline_enlarge_caches(struct pipeline *pipeline, unsigned int doublings);

/* Must be shown each event, as early as can be; samples help. Never blocks. */
void pipeline_see(struct pipeline *pipeline, struct event *event, bool selected);

/* Before sampling starts: reads the mappings of a process that is sure to be wanted. */
void pipeline_preload(struct pipeline *pipeline, pid_t pid);

/* These find JVMs that began before the events, to report their ends. From any thread. */
void pipeline_consider_jvm(struct pipeline *pipeline, pid_t pid);
void pipeline_find_jvms(struct pipeline *pipeline);

/* These bound the time that is counted, if any: see time_attribution.h. The stop is for any thread.
 */
void pipeline_start(struct pipeline *pipeline, uint64_t start_ns, uint64_t period_ns);
void pipeline_stop(struct pipeline *pipeline, uint64_t end_ns);

/* Takes the events, and leaves the list empty. No later batch has any from before horizon_ns. */
void pipeline_take(struct pipeline *pipeline, struct event_list *batch, uint64_t horizon_ns);

/* Those left out so far: by the filter on containers, or as our own in wall time. From any thread.
 */
uint64_t pipeline_filtered_samples(const struct pipeline *pipeline);

/* Hands over the profile up to end_ns, and goes on with an empty one. All else stays known. */
struct profile *pipeline_cut(struct pipeline *pipeline, uint64_t end_ns);

/* Completes the summary's lists. */
void pipeline_finish(struct pipeline *pipeline);

struct profile *pipeline_profile(const struct pipeline *pipeline);
