/*
 * Runs ahead of the process table. The table takes events in order, up to a batch late; by then
 * a short-lived process is gone. The scout sees each event as it arrives and starts, as the
 * event's errand, what cannot wait: opening a mapped file or a root, or reading a process's
 * mappings.
 *
 * It also remembers the changes that the table has yet to reach, which tells how much of a
 * snapshot was already true at an earlier time. Any thread may call it, but only one may rewind.
 */
#pragma once

#include "process/snapshot.h"

struct scout;

struct scout *scout_new(struct file_store *store);
void scout_free(struct scout *scout);

#define SCOUT_MAX_UNHURRIED_NS (100 * NS_PER_MS)

struct scout_hurrier {
	void (*hurry)(void *context); /* may be NULL */
	void *context;
};

/*
 * Events may be held back for SCOUT_MAX_UNHURRIED_NS, or for delay_ns after the hurrier is
 * called.
 */
void scout_expect_delay(struct scout *scout, uint64_t delay_ns, struct scout_hurrier hurrier);

/* The files of a process that is not selected stay unopened, until an exec selects it. */
void scout_see(struct scout *scout, struct event *event, bool selected);

/*
 * Empties each region of a finished snapshot that was mapped after since_ns. False if nothing
 * of it holds for that time.
 */
bool scout_rewind(struct scout *scout, struct snapshot *snapshot, uint64_t since_ns);

/* As roots_enter(), for the root of an exec or a discovery that it has seen. */
struct root *scout_enter_root(struct scout *scout, struct root_id id);

/* The table has taken all events up to this time. */
void scout_forget(struct scout *scout, uint64_t horizon_ns);
