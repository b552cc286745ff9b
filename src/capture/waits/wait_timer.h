/* Drives the programs that time waits: their allowances, and when the threads are swept. */
#pragma once

#include "base/cursor.h"
#include "capture/bpf/programs.h"
#include "capture/host/cpu_choice.h"

struct wait_timer;

/* The programs must be attached. They do nothing until the start. Borrows both arguments. */
int wait_timer_new(const struct capture_options *options, struct programs *programs,
		   struct wait_timer **out, struct error *err);
void wait_timer_free(struct wait_timer *timer);
DEFINE_AUTO(struct wait_timer *, wait_timer_free)

void wait_timer_choose_cpus(struct wait_timer *timer, const struct cpu_choice *choice);

/* Fails, with what that means, on a kernel that cannot sweep. The rest works without. */
int wait_timer_check_sweeps(const struct wait_timer *timer, struct error *err);

/* The caller keeps these three apart. After the stop, only the last sweep takes stacks. */
void wait_timer_start(struct wait_timer *timer, uint64_t start_ns);
void wait_timer_set_weight(struct wait_timer *timer, uint32_t weight);
void wait_timer_stop(struct wait_timer *timer);

struct sweep_reader {
	int (*on_record)(void *context, struct cursor record);
	int (*on_pause)(void *context); /* between two handfuls of records */
	void *context;
};

/* When to call wait_timer_tick() next. */
uint64_t wait_timer_due_ns(const struct wait_timer *timer);

/* Sweeps, if there may be something to find. Returns what the reader failed with. */
int wait_timer_tick(struct wait_timer *timer, struct sweep_reader reader);

/* Sweeps in any case. Nothing tells of a wait whose end the kernel has hidden. */
int wait_timer_sweep(struct wait_timer *timer, struct sweep_reader reader);

/* After the stop: sweeps up every wait and total that is left, and ends the timing. */
int wait_timer_finish(struct wait_timer *timer, struct sweep_reader reader);

/* The counters of all CPUs. From any thread. */
struct wait_cpu wait_timer_totals(const struct wait_timer *timer);
