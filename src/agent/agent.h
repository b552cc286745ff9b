/*
 * Profiles without end: cuts one recording into intervals, and hands each to where it is wanted.
 * Sampling, files and pushes have threads of their own. It belongs to one thread.
 */
#pragma once

#include "agent/destination.h"
#include "agent/push/pusher.h"
#include "agent/status.h"
#include "agent/windows.h"
#include "recorder/recorder.h"

struct agent_options {
	const char *mode; /* its name, for the metrics */
	uint64_t interval_ns;
	const struct destination_options *destinations;
	size_t destination_count;
	struct pusher *pusher; /* or NULL */
};

struct agent;

/* Borrows the recorder, and what the options point to. */
int agent_new(const struct agent_options *options, struct recorder *recorder, struct agent **out,
	      struct error *err);
void agent_free(struct agent *agent);
DEFINE_AUTO(struct agent *, agent_free)

/* For other threads. Both last as long as the agent. */
struct windows *agent_windows(struct agent *agent);
struct status_board *agent_status_board(struct agent *agent);

/* Starts the recorder and the first interval. */
int agent_start(struct agent *agent, struct error *err);

/*
 * Waits a second at most, and not past until_ns, and does what is due. False if stop_fd has become
 * readable, or the recorder has failed.
 */
bool agent_step(struct agent *agent, int stop_fd, uint64_t until_ns);

/* Stops the recorder, ends the windows, sends the last interval, and begins to write it. */
int agent_stop(struct agent *agent, struct error *err);

/* Whether all writes have ended by then. */
bool agent_await_writes(struct agent *agent, uint64_t deadline_ns);

/* Gives up on those that have not. Returns whether the last interval reached all of its files. */
bool agent_conclude(struct agent *agent);
