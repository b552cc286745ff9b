/*
 * One recording: wires capture, process table, unwinder, names and profile together, and owns
 * the threads that run them. Its functions belong to the thread that made it.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "capture/options.h"
#include "files/debug_search.h"
#include "profile/grouping.h"
#include "profile/selector.h"
#include "profile/summary.h"
#include "recorder/quota_watch.h"
#include "recorder/slice.h"
#include "symbol/symbolizer.h"

struct recorder_options {
	struct capture_options capture;
	struct selector filter; /* on containers and services, which the kernel cannot judge */
	struct grouping grouping;
	struct source_detail detail;
	struct debug_folders debug_folders;
	const char *hostname; /* NULL for the UTS name */
	const char *command; /* the program that one of the pids is about to run, or NULL */
	bool labels;
	bool hides_exits; /* from the log */
	double max_cpu_percent; /* of the host; 0 for no limit */
	bool has_default_max_memory; /* then 0 stands for a limit that suits the host */
};

struct recorder;

/* Sets up the allocator. Call it before any thread starts, and after a command has been forked. */
void recorder_prepare_process(const struct recorder_options *options);

/*
 * Checks the filters and events, loads the BPF programs, and settles on an event. It raises
 * resource limits and starts threads, so fork a command before. options must outlive it.
 */
int recorder_new(const struct recorder_options *options, struct recorder **out, struct error *err);
void recorder_free(struct recorder *recorder);
DEFINE_AUTO(struct recorder *, recorder_free)

/* Samples are being taken when it returns. */
int recorder_start(struct recorder *recorder, struct error *err);

/* Becomes readable when one of the threads has failed; recorder_stop() then says how. */
int recorder_failure_fd(const struct recorder *recorder);

const char *recorder_event_name(const struct recorder *recorder);
uint64_t recorder_frequency_hz(const struct recorder *recorder);

/* So far. Samples on their way are taken, and neither written nor lost yet. */
struct account recorder_account(struct recorder *recorder);

struct recorder_state {
	uint64_t progress_ns; /* samples up to then have been unwound; 0 unless sampling */
	uint32_t sample_weight; /* 1, unless max_cpu_percent has lowered the rate */
	size_t memory_bytes, peak_memory_bytes;
};

struct recorder_state recorder_state(struct recorder *recorder);

/* The recorder owns it. */
struct quota_watch *recorder_quota_watch(const struct recorder *recorder);

/*
 * Asks that the profile so far be cut off as a slice, which is ready when the descriptor is
 * readable. Until that slice has been taken, further requests do nothing. due_ns is now or
 * earlier: while unwinding is behind, the cut can still be made there.
 */
void recorder_request_cut(struct recorder *recorder, uint64_t due_ns);
int recorder_slice_fd(const struct recorder *recorder);
bool recorder_take_slice(struct recorder *recorder, struct slice *out);

/*
 * All since the last cut. Call it after recorder_stop(), and after taking a slice that was ready.
 */
struct slice recorder_last_slice(struct recorder *recorder);

/* Ends sampling, and takes in all that is on its way. The results are there even if it fails. */
int recorder_stop(struct recorder *recorder, struct error *err);

/* After recorder_stop(). The recorder owns both. */
const struct profile *recorder_profile(struct recorder *recorder);
const struct summary *recorder_summary(const struct recorder *recorder);
