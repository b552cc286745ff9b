/*
 * Work that may block for ever, such as I/O on another process's files or memory, run on
 * threads that can be left behind.
 *
 * A job is counted by reference, and its worker holds one, so whoever waits can give up at the
 * deadline and walk away. The jobs of a domain (a filesystem, a process) stall together: while
 * one is overdue, the others fail at once instead of costing a thread and a deadline each.
 * Any thread may call these.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define JOB_DEADLINE_NS (2 * NS_PER_S)

#define JOB_DOMAIN_NONE UINT64_C(0)
#define JOB_DOMAIN_DEVICE(device) (UINT64_C(1) << 63 | (device))
/* Jobs that free something: they wait their turn for as long as it takes, and are never refused. */
#define JOB_DOMAIN_CLEAN_UP(device) (UINT64_C(1) << 61 | (device))
#define JOB_DOMAIN_PROCESS(pid) (UINT64_C(1) << 62 | (uint32_t)(pid))

/* Embed it in the job's own data. The fields are private. */
struct job {
	void (*run)(struct job *job);
	void (*destroy)(struct job *job);
	uint64_t domain;
	uint64_t deadline_ns; /* for getting a worker, and then afresh for running */
	atomic_uint references;
	enum {
		JOB_NEW,
		JOB_QUEUED,
		JOB_RUNNING,
		JOB_DONE,
		JOB_REFUSED
	} state;
	struct job *next;
};

/* The caller holds the first reference. destroy runs on the thread that drops the last. */
void job_init(struct job *job, uint64_t domain, void (*run)(struct job *),
	      void (*destroy)(struct job *));

/* Never blocks. Does nothing if the job was started before. */
void job_start(struct job *job);

/*
 * Starts the job if need be. Returns 0 once it has run, and only then may its results be read;
 * or -ETIMEDOUT.
 */
int job_wait(struct job *job);
int job_wait_until(struct job *job, uint64_t limit_ns); /* or that time, if it is earlier */

/* Whether job_wait() would return 0 at once. */
bool job_has_run(const struct job *job);

/* Keeps a job from running. False if it is too late for that. */
bool job_cancel(struct job *job);

/* For when the user is waiting for the end: no job gets longer than this from now on. */
void job_set_patience(uint64_t timeout_ns);

/* After this time, nobody waits for any job. */
void job_set_last_deadline(uint64_t deadline_ns);

/* How many have been running for longer than that. */
size_t job_count_stuck(uint64_t longer_than_ns);

void job_hold(struct job *job);
void job_release(struct job *job);
DEFINE_AUTO(struct job *, job_release)
