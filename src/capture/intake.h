/*
 * The way of an event from its ring to its batch: it is decoded, shown to the observer at once,
 * and held until a cut puts it in order. It belongs to the thread that drains, but for the inbox,
 * the watermark and the atomic counters.
 */
#pragma once

#include "base/threads/watermark.h"
#include "capture/alertness.h"
#include "capture/bpf/fp_counts.h"
#include "capture/bpf/rings.h"
#include "capture/bpf/stack_pages.h"
#include "capture/capture.h"
#include "capture/inbox.h"
#include "capture/perf/side_band.h"
#include "capture/waits/wait_ledger.h"
#include "capture/waits/wait_timer.h"

struct intake {
	const struct capture_options *options; /* borrowed, as is the next */
	struct programs *programs;
	struct capture_observer observer;
	struct watermark observed; /* the observer has seen all events up to this time */

	struct rings *rings;
	struct side_band *side_band;
	struct inbox inbox;
	struct alertness alertness;
	bool saw_strange; /* a file or a program, since the last drain */
	uint64_t lifecycle_losses, last_drain_ns, gaps;

	struct event_list arrivals; /* not samples, and not shown to the observer yet */
	struct event_list lifecycle_arrivals;
	struct pending pending;
	struct fp_counts fp_counts;
	struct stack_pages stack_pages;
	struct wait_ledger wait_ledger;
	bool is_crowded; /* so deep stacks are cut */
	_Atomic(uint64_t) swept_count;

	bool counts_calls; /* whose samples bring their own weight */
	uint32_t weight, earlier_weight;
	uint64_t weight_since_ns;
};

void intake_init(struct intake *intake, const struct capture_options *options);
void intake_done(struct intake *intake);

/* Maps the programs' rings, and starts to follow mappings. */
int intake_open(struct intake *intake, struct programs *programs, struct error *err);

/* Reads all that has come, and never waits. */
int intake_drain(struct intake *intake, struct error *err);

/* Takes in what the supervisor has added to the arrivals. */
void intake_observe_supervisor(struct intake *intake);

struct sweep_reader intake_sweep_reader(struct intake *intake);

/* For the samples that are taken from now on. */
void intake_set_weight(struct intake *intake, uint32_t weight);

/* Drains once more, and appends the events up to horizon_ns in their order. */
int intake_cut(struct intake *intake, uint64_t horizon_ns, struct event_list *batch,
	       struct error *err);
