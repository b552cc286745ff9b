/*
 * Attaches the program that counts calls, and sets how many of them it may take. A uprobe is
 * placed from outside, process by process. bpf/probes/draw.h says how the calls are chosen.
 */
#pragma once

#include "capture/bpf/programs.h"
#include "capture/host/cpu_choice.h"
#include "profile/summary.h"

struct call_counter;

/* Borrows programs. Nothing is counted until they are recording. */
int call_counter_new(struct programs *programs, struct call_counter **out, struct error *err);
void call_counter_free(struct call_counter *counter);
DEFINE_AUTO(struct call_counter *, call_counter_free)

const struct probe_maps *call_counter_maps(const struct call_counter *counter);

void call_counter_choose_cpus(struct call_counter *counter, const struct cpu_choice *cpus);

/* From now on, the rate up to which all calls are taken is that many times lower. */
void call_counter_set_weight(struct call_counter *counter, uint32_t weight);

/* Says in the log, once for each, that calls are being thinned out or missed. */
void call_counter_check(struct call_counter *counter);

/* Sets what the kernel knows. */
void call_counter_describe(const struct call_counter *counter, struct summary_calls *calls);

/* Allocations that were drawn while the table of live ones was full. */
uint64_t call_counter_blocks_without_room(const struct call_counter *counter);
