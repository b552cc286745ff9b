/*
 * Keeps uprobes in chosen processes, and in no others. The kernel writes a breakpoint into each
 * one's copy of the code, and takes it out when our descriptor closes, however we end.
 *
 * A probe covers all threads and outlasts an exec, but no child inherits it. So a thread of the
 * placer's own gives each new process one, some milliseconds after it has begun to run.
 */
#pragma once

#include "base/cleanup.h"
#include "event/event.h"
#include "proc/procfs.h"
#include "uprobe/subject.h"

/* All is borrowed, for as long as the placer lives. */
struct uprobe_placer_options {
	struct uprobe_subject subject;
	struct probe_programs programs;

	/* Removes the processes that must have no breakpoint. Called by one thread at a time. */
	void (*keep_chosen)(void *context, struct pid_list *pids);
	void *context;
};

struct uprobe_placer;

/* Probes the processes that are there. Fails if there are some, and none can be. */
int uprobe_placer_new(const struct uprobe_placer_options *options, struct uprobe_placer **out,
		      struct error *err);

/* How many got breakpoints then. */
size_t uprobe_placer_first_count(const struct uprobe_placer *placer);

/* Takes the breakpoints out, which is slow. */
void uprobe_placer_free(struct uprobe_placer *placer);
DEFINE_AUTO(struct uprobe_placer *, uprobe_placer_free)

/* Must be shown forks, execs and mappings as early as can be. From any thread; never blocks. */
void uprobe_placer_see(struct uprobe_placer *placer, const struct event *event, bool selected);

/* Places no more. Returns how often a chosen process ran without a breakpoint that it was due. */
uint64_t uprobe_placer_stop(struct uprobe_placer *placer);

/* Once it has stopped: whether a chosen process is left. */
bool uprobe_placer_has_living(const struct uprobe_placer *placer);
