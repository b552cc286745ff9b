/* Turns BPF's running totals into shares for stand-ins, as event/wait.h describes. */
#pragma once

#include "base/cursor.h"
#include "base/table.h"
#include "event/event.h"

struct wait_ledger {
	struct table threads;
	size_t max_threads; /* beyond it, those whose end went unheard are sought */
	uint64_t min_wait_ns; /* as in the options */
	uint64_t pruned_ns;
	unsigned short random[3];
};

struct wait_ledger wait_ledger_make(size_t max_threads, uint64_t min_wait_ns);
void wait_ledger_done(struct wait_ledger *ledger);

/* Whether a record of a sample ring is a report, and not a sample. */
bool wait_ledger_is_report(struct cursor record);

/* An EVENT_WAIT_REPORT that wait_ledger_enter() has yet to complete, or NULL if malformed. */
struct event *wait_ledger_decode(struct cursor record);

/* Give it each event once, in the order of time. */
void wait_ledger_enter(struct wait_ledger *ledger, struct event *event);
