/* The options that say what to sample and how, for every command that runs a recorder. */
#pragma once

#include "base/vector.h"
#include "cli/options/option.h"
#include "recorder/recorder.h"

struct task_list {
	pid_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* It starts zeroed. */
struct sampling_settings {
	struct recorder_options
		recorder; /* without the lists below, and 0 where nothing was given */
	VECTOR(char *) events; /* owned */
	VECTOR(const char *) comm_globs, cgroup_paths, debug_folders;
	struct task_list pids, tids;
	VECTOR(uint32_t) cpus;
};

extern const struct option_spec sampling_mode_options[];
extern const struct option_spec sampling_record_mode_options[]; /* the same, with the heap */
extern const struct option_spec sampling_filter_options[];
extern const struct option_spec sampling_event_options[];
/* The same, with the defaults of agent and top in the help. */
extern const struct option_spec sampling_agent_event_options[];
extern const struct option_spec sampling_stack_options[];
extern const struct option_spec sampling_kernel_options[];
/* Those of the event options that mean something without a recording. */
extern const struct option_spec sampling_check_options[];

/* Refuses options that contradict each other. */
int sampling_settings_check(const struct sampling_settings *settings, struct error *err);

/* With the defaults filled in. It borrows the lists, which must not change any more. */
struct recorder_options sampling_settings_resolve(const struct sampling_settings *settings);

void sampling_settings_done(struct sampling_settings *settings);
