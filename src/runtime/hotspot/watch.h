/*
 * Knows which processes are JVMs, sampled or not, so that their ends can be reported.
 * Any thread may call these.
 */
#pragma once

#include "event/event.h"
#include "runtime/hotspot/crash.h"

struct hotspot_watch;

struct hotspot_watch *hotspot_watch_new(void);
void hotspot_watch_free(struct hotspot_watch *watch);

/* Must be shown each event but a sample, as early as can be. Never blocks. */
void hotspot_watch_see(struct hotspot_watch *watch, const struct event *event);

/* For a process that began before the events did. It need not be a JVM. */
void hotspot_watch_consider(struct hotspot_watch *watch, pid_t pid);

/* The same for all processes. Waits up to a job's deadline. */
void hotspot_watch_consider_all(struct hotspot_watch *watch);

/* Forgets the program that an exit or an exec ends. Only a failure leaves remains. */
struct hotspot_remains hotspot_watch_end(struct hotspot_watch *watch, const struct event *event);

/* Forgets those that are no JVMs, and those whose ends were missed. */
void hotspot_watch_end_batch(struct hotspot_watch *watch, uint64_t horizon_ns);
