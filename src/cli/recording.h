/* What record, agent and top all hold around their recorder. It belongs to the main thread. */
#pragma once

#include "cli/options/sampling.h"
#include "cli/task_watch.h"
#include "format/format.h"

struct recording {
	struct sampling_settings settings;
	uint64_t duration_ns; /* or 0 */

	struct task_watch processes, threads;
	int stop_fd; /* starts as -1 */
	struct recorder_options options;
	struct recorder *recorder;
};

/* Starts to watch the tasks of -p and -t. */
int recording_watch_targets(struct recording *recording, struct error *err);

/*
 * Turns core dumps off, opens stop_fd, and resolves the settings into options, which the caller
 * may adjust before it makes the recorder. A command must have been forked by now.
 */
int recording_prepare(struct recording *recording, struct error *err);

/* Has the recorder keep what this format shows, and room for writing it. */
void recording_cater_for(struct recording *recording, const struct format *format);

/* When -d will have passed, counting from now; UINT64_MAX without it. */
uint64_t recording_end_ns(const struct recording *recording);

bool recording_targets_have_ended(struct recording *recording);

void recording_done(struct recording *recording);
