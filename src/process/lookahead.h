/*
 * Runs ahead of the process table. The table takes events in order, up to a batch late; by then
 * a short-lived process is gone. The lookahead sees each event as it arrives and starts, as the
 * event's early job, what cannot wait: opening a mapped file or a root, or reading a process's
 * mappings.
 *
 * It also remembers the changes that the table has yet to reach, which tells how much of a
 * snapshot was already true at an earlier time. Any thread may call it.
 */
#pragma once

#include "event/source.h"
#include "process/snapshot.h"

struct lookahead;

struct lookahead *lookahead_new(struct file_store *store, struct event_source source);
void lookahead_free(struct lookahead *lookahead);

/*
 * The files of a process that is not selected stay unopened, until an exec selects it. Familiar
 * ones do until it is sampled. Returns whether the event brought a strange file or program.
 */
bool lookahead_see(struct lookahead *lookahead, struct event *event, bool selected);

/*
 * Empties each region of a finished snapshot that was mapped after since_ns, and returns 0. If
 * nothing of it holds for that time, returns the time from which another snapshot could hold.
 */
uint64_t lookahead_rewind(struct lookahead *lookahead, struct snapshot *snapshot,
			  uint64_t since_ns);

/* Whether the address may have been mapped again after since_ns, and by until_ns. */
bool lookahead_was_remapped(struct lookahead *lookahead, pid_t pid, uint64_t address,
			    uint64_t since_ns, uint64_t until_ns);

/* The snapshot that it has started for a mapping that looks like moved text, or NULL. */
struct snapshot *lookahead_take_text_look(struct lookahead *lookahead, const struct event *mapping);

/* As roots_enter(), for the root of an event that it has seen. */
struct root *lookahead_enter_root(struct lookahead *lookahead, struct root_id id);

/* The table has taken all events up to this time. */
void lookahead_forget(struct lookahead *lookahead, uint64_t horizon_ns);
