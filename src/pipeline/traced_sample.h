/* The one form that a sample has from the unwinder on, until it is added to a profile. */
#pragma once

#include "container/id.h"
#include "event/event.h"
#include "profile/account.h"
#include "profile/profile.h"

/* With a pid, tells one program from the next, and its cgroup from the last. It has no padding. */
struct program_mark {
	uint64_t start_time_ns, cgroup_id;
	uint32_t exec_count, is_in_exec;
};

/* Who ran. */
struct sample_origin {
	pid_t pid, tid;
	uint32_t cpu;
	char comm[COMM_SIZE], thread_comm[COMM_SIZE];
	char container_id[CONTAINER_ID_SIZE]; /* empty outside one */
	struct program_mark mark;
	struct service *service; /* NULL until it is named, or if none is wanted; a copy holds it */
};

/* How well its stack came out. */
struct stack_quality {
	enum truncation truncation;
	bool guessed, named;
	bool lacked_memory; /* and so frames or names */
};

enum activity {
	ACTIVITY_RUNNING,
	/* These end their stack in a marker. */
	ACTIVITY_SLEEP,
	ACTIVITY_IO_WAIT,
	ACTIVITY_RUNNABLE,
	ACTIVITY_THROTTLED,
};

/* A waker's frames begin with [woken by] and its name. */
#define WAKER_HEAD_FRAMES 2

struct traced_sample {
	struct sample_origin origin;
	uint64_t time_ns;
	struct wait_start wait;
	struct wake_up wake_up;
	uint64_t heap_block; /* or 0; its amounts reach the profile by heap_ledger.h */

	/* What it adds to the account. 0 if it was dropped, or is there already. */
	uint64_t count;
	/* What it adds to the profile: periods of the event, or microseconds once it is timed. */
	uint64_t value;
	enum activity activity;
	/* Once it is timed, the rest of its moment: see timeline.h. */
	uint32_t waits;
	uint64_t span_ns, longest_ns;

	struct stack_quality quality;
	struct frame_ids frames; /* without the roots; empty until it has been named */
	uint32_t waker_depth; /* so many of them, the last, follow the marker of a blocked wait */
};

/* Of an EVENT_SAMPLE. It has no frames yet. */
struct traced_sample traced_sample_of(const struct event *event);

/* With frames of its own. */
struct traced_sample traced_sample_copy(const struct traced_sample *sample);
size_t traced_sample_bytes(const struct traced_sample *sample);
void traced_sample_done(struct traced_sample *sample);
