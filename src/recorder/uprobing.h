/*
 * Has a recording's uprobes placed in the processes that pass its filters. Samples are filtered
 * after the fact, but a breakpoint must not be in any other, so these are judged from /proc.
 * The heaps of the same processes are read where they are Go's.
 */
#pragma once

#include "capture/capture.h"
#include "heap/go/watch.h"
#include "heap/subject.h"
#include "pipeline/pipeline.h"
#include "recorder/recorder.h"
#include "uprobe/named_function.h"
#include "uprobe/placer.h"

/* It starts zeroed, and does nothing for any other event. */
struct uprobing {
	const struct recorder_options *options;
	struct capture *capture;
	struct pipeline *pipeline;
	struct named_function function;
	struct heap_subject heap;
	struct uprobe_placer *placer;
	struct go_watch *go_watch;
};

/* Once the processes are chosen. Those that are there have their breakpoints when it returns. */
int uprobing_init(struct uprobing *uprobing, const struct recorder_options *options,
		  struct capture *capture, struct pipeline *pipeline, struct error *err);
void uprobing_done(struct uprobing *uprobing);

/* Before any thread calls uprobing_see(). */
int uprobing_start(struct uprobing *uprobing, struct error *err);

/* As their namesakes in uprobe/placer.h. */
void uprobing_see(struct uprobing *uprobing, const struct event *event, bool selected);
void uprobing_stop(struct uprobing *uprobing, struct summary *summary);
