/*
 * Has a recording's uprobe placed in the processes that pass its filters. Samples are filtered
 * after the fact, but a breakpoint must not be in any other, so these are judged from /proc.
 */
#pragma once

#include "capture/capture.h"
#include "pipeline/pipeline.h"
#include "recorder/recorder.h"
#include "uprobe/placer.h"

/* It starts zeroed, and does nothing for any other event. */
struct uprobing {
	const struct recorder_options *options;
	const struct capture *capture;
	struct pipeline *pipeline;
	struct uprobe_target target;
	char *file, *folder;
	struct uprobe_placer *placer;
};

/* Once the processes are chosen. Those that are there have their breakpoints when it returns. */
int uprobing_init(struct uprobing *uprobing, const struct recorder_options *options,
		  const struct capture *capture, struct pipeline *pipeline, struct error *err);
void uprobing_done(struct uprobing *uprobing);

/* As their namesakes in uprobe/placer.h. */
void uprobing_see(struct uprobing *uprobing, const struct event *event, bool selected);
uint64_t uprobing_stop(struct uprobing *uprobing);
