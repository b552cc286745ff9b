/*
 * The CPUs that are sampled: those of -C, or else all but the isolated ones. An isolated CPU runs
 * work that must not be interrupted, so unless it is chosen, nothing of ours runs there.
 */
#pragma once

#include <stdatomic.h>

#include "capture/options.h"

struct cpu_choice {
	int count; /* of possible CPUs */
	atomic_bool *is_chosen;
	bool *is_isolated;
	bool is_by_user;
};

void cpu_choice_init(struct cpu_choice *choice, const struct capture_filter *filter);
void cpu_choice_done(struct cpu_choice *choice);

static inline bool cpu_choice_spares(const struct cpu_choice *choice, int cpu)
{
	return choice->is_isolated[cpu] && !choice->is_chosen[cpu];
}

/* Those that it spares, as in "2-3,8", to free. NULL if there are none. */
char *cpu_choice_list_spared(const struct cpu_choice *choice);

/* Keeps the calling thread, and those that it starts, off isolated CPUs, if it has others. */
void cpu_choice_keep_off_isolated(const struct cpu_choice *choice);
