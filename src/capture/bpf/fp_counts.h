/*
 * With --unwind fp, only the first of equal samples in a batch comes through the ring, and BPF
 * counts the others in a map. This adds those counts to the samples that they repeat.
 */
#pragma once

#include "bpf/records.h"
#include "event/event.h"

struct repeated_sample {
	struct stack_key key;
	struct event *event;
};

struct fp_counts {
	VECTOR(struct repeated_sample) awaiting;
	_Atomic(uint64_t) orphans; /* the repeats of samples that were dropped */
};

/* event must live until a collection whose switch_ns is after its time. */
void fp_counts_await(struct fp_counts *repeats, struct stack_key key, struct event *event);

/* Empties the map that the sampler left just after switch_ns. Drain the rings first. */
int fp_counts_collect(struct fp_counts *repeats, int map_fd, uint64_t switch_ns);

void fp_counts_done(struct fp_counts *repeats);
