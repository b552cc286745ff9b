/*
 * Knows which processes are JVMs, sampled or not, so that their ends can be reported.
 * Any thread may call these.
 */
#pragma once

#include "runtime/runtime.h"

struct hotspot_watch;

struct hotspot_watch *hotspot_watch_new(void);
void hotspot_watch_free(struct hotspot_watch *watch);

/* Never blocks. */
void hotspot_watch_add(struct hotspot_watch *watch, const struct runtime_target *target);

/* Forgets the program that an exit or an exec ends. Only a failure leaves remains. */
void hotspot_watch_end(struct hotspot_watch *watch, const struct event *event,
		       struct runtime_remains *remains);

/* Forgets those whose ends were missed. */
void hotspot_watch_tidy(struct hotspot_watch *watch, uint64_t horizon_ns);
