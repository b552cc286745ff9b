/*
 * Reads in the first few of the processes that were asked for, before sampling starts. Others are
 * read at their first sample: too late for its Python frames, or on a starved host.
 */
#pragma once

#include "capture/capture.h"
#include "pipeline/pipeline.h"

/* Does selection_apply(), and shows the pipeline what that chose. */
int preload_select(struct capture *capture, const struct capture_filter *filter,
		   struct pipeline *pipeline, struct error *err);
