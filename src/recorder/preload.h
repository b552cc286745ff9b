/*
 * Looks at the processes that are running, before sampling starts. All that may be sampled have
 * their runtimes found, or their first samples would lack those frames. The first few of those that
 * were asked for are also read in: on a starved host, their first sample could be too late for
 * that.
 */
#pragma once

#include "capture/capture.h"
#include "pipeline/pipeline.h"

/* Does selection_apply(), and shows the pipeline what that chose. */
int preload_select(struct capture *capture, const struct capture_filter *filter,
		   struct pipeline *pipeline, struct error *err);

/* For a command whose every call counts: a script may be over before its sampler is verified. */
void preload_all_samplers(struct capture *capture);
