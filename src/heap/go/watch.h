/*
 * Reads the heaps of the chosen Go processes, on a thread of its own. Nothing can be read once a
 * process has ended, so it reads many times a second.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"
#include "profile/summary.h"
#include "uprobe/file_search.h"

struct go_watch;

struct go_watch *go_watch_new(struct event_outlet outlet);
void go_watch_free(struct go_watch *watch);

/* Watches the process if one of the files that it has mapped is Go's. One thread at a time. */
void go_watch_offer(struct go_watch *watch, pid_t pid, const struct found_files *files);

/* What the processes have allocated when it returns does not count. */
int go_watch_start(struct go_watch *watch, struct error *err);

/* Must be shown a fork or an exec before its process is offered. From any thread. */
void go_watch_see(struct go_watch *watch, const struct event *event);

/* Reads a last time, and fills in its part of the totals. */
void go_watch_stop(struct go_watch *watch, struct summary_heap *totals);
