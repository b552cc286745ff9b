/*
 * Finds out which of the sampled processes their CPU quotas hold back, and how much time the
 * hypervisor steals. Reading cgroups can wait for the kernel's lock on them, so it has a thread of
 * its own. The functions belong to the recorder's thread, but where they say otherwise.
 */
#pragma once

#include "pipeline/attribution.h"

struct quota_watch;

/* has_filter: not all that the kernel samples is wanted. */
struct quota_watch *quota_watch_new(bool has_filter);
void quota_watch_free(struct quota_watch *watch);

/* The run begins. attribution is borrowed until the watch is freed. Returns 0 or -errno. */
int quota_watch_start(struct quota_watch *watch, struct attribution *attribution);

/*
 * Must be shown each event as early as can be, since a brief process is gone before its samples are
 * taken in. From any thread; never blocks.
 */
void quota_watch_see_early(struct quota_watch *watch, const struct event *event);

/*
 * From the unwinding thread. But for a process's first in a while, a sample costs one comparison.
 */
void quota_watch_see(struct quota_watch *watch, const struct traced_sample *sample);

/* The run ends. The processes of samples that are on their way may still be added. */
void quota_watch_stop(struct quota_watch *watch);
void quota_watch_finish(struct quota_watch *watch);

/* From any thread: the figures so far. Until the end, cgroups that are long gone are left out. */
struct withheld_cpu quota_watch_report(struct quota_watch *watch);
