/* The sampling event: the first of a list that delivers samples, open on each chosen CPU. */
#pragma once

#include "base/error.h"
#include "capture/bpf/programs.h"
#include "capture/host/cpu_choice.h"
#include "capture/options.h"
#include "capture/perf/side_band.h"
#include "profile/summary.h"

struct sampling;

/* The options' events, or the default ones. */
const char *const *sampling_event_names(const struct capture_options *options, size_t *count);

/* As much of that frequency as the kernel allows now. */
uint64_t sampling_allowed_hz(uint64_t frequency_hz);

/* Checks the names of the events and the numbers of the CPUs. Needs no privilege. */
int sampling_new(const struct capture_options *options, const struct cpu_choice *cpus,
		 struct sampling **out, struct error *err);
void sampling_free(struct sampling *sampling);
DEFINE_AUTO(struct sampling *, sampling_free)

/* In off-cpu mode, and if calls are counted, there is no event for what follows to act on. */

/* Tries the events in turn. If none works, err says what happened to each. */
int sampling_choose_event(struct sampling *sampling, struct programs *programs, struct error *err);

/* side_band is borrowed from here on. */
int sampling_enable(struct sampling *sampling, const struct side_band *side_band,
		    struct error *err);
void sampling_disable(struct sampling *sampling);

/* For a CPU that has come online. */
int sampling_reopen(struct sampling *sampling, int cpu, bool enables, struct error *err);

/* Moves on to the next event that follows CPU time, at the same rate, and says so. */
int sampling_fail_over(struct sampling *sampling, int silent_cpu, struct error *err);

/* From now on takes one sample in place of `weight`. */
void sampling_set_weight(struct sampling *sampling, uint32_t weight);

/* The samples that a busy CPU should give in a second, or 0 if nobody can tell. */
double sampling_nominal_hz(const struct sampling *sampling);

/* The same, but 0 wherever silence is no fault. */
double sampling_expected_hz(const struct sampling *sampling, int cpu);

const char *sampling_event_name(const struct sampling *sampling);

/* What the kernel allows of the frequency that was asked for; 0 if a period was. */
uint64_t sampling_frequency_hz(const struct sampling *sampling);

/* The events between two samples at a weight of 1; 0 if the kernel adjusts that. */
uint64_t sampling_period(const struct sampling *sampling);

/* How often a fail-over has changed what a sample stands for. */
unsigned int sampling_changes_of_measure(const struct sampling *sampling);

/* Adds the events that were tried. */
void sampling_list_attempts(const struct sampling *sampling, struct summary *summary);
