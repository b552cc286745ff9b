/*
 * Takes a made-up host's records through the decoder, the time ordering, the backlog, the pipeline
 * and the writers, on a draining and an unwinding thread as a recording does. The threads take
 * turns, so nothing is lost however slow they are, and their CPU time tells if they would keep up.
 */
#pragma once

#include "made_up_host.h"

struct replay_options {
	struct host_shape shape;
	uint64_t samples;
	/* Labels and addresses, pprof, the default memory limit, and a cut each minute. */
	bool as_agent;
};

struct replay_cost {
	double start_us; /* of all threads, for each event that starts the processes */
	/* For each sample from then on, with its share of the forks, execs and exits. */
	double drain_us, unwind_us, write_us;
	double busiest_us; /* the part of unwind_us that one thread has */
	char busiest_name[16];
	double peak_mib;
};

/* Once in a process. Fails unless the profiles hold just the stacks that were made. */
int replay_run(const struct replay_options *options, const struct libraries *libraries,
	       struct replay_cost *cost, struct error *err);
