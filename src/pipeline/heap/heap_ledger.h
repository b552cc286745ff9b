/*
 * Follows each block (see event/heap.h) from its sample to its end, and then adds its amounts to
 * its stack in the profile.
 *
 * The memory of a process that ends counts as freed, since it is. But the profile is of the last
 * moment at which there was something to see: a victim of the OOM killer keeps what it had, and so
 * do processes that ended in the last second in which any lived, if they lived side by side.
 *
 * It belongs to the thread that takes the events in their order, but where a function says so.
 */
#pragma once

#include "event/event.h"
#include "event/source.h"
#include "profile/profile.h"
#include "profile/summary.h"

struct heap_ledger;

struct heap_ledger *heap_ledger_new(struct event_source source);
void heap_ledger_free(struct heap_ledger *ledger);

enum heap_verdict {
	HEAP_FOLLOWED,
	HEAP_NOTHING_GAINED, /* as by mprotect() on what was writable before */
	HEAP_NO_ROOM,
};

/* For a sample that the filters admit. Only one that is followed needs its stack. */
enum heap_verdict heap_ledger_take_sample(struct heap_ledger *ledger, const struct event *event);

/* For any other event. */
void heap_ledger_apply(struct heap_ledger *ledger, const struct event *event);

/* From any thread. A block that never gets a stack adds nothing. */
void heap_ledger_set_stack(struct heap_ledger *ledger, uint64_t id, uint32_t stack_id);

/* No other thread may be using the profile. All samples from before horizon_ns have been taken. */
void heap_ledger_tidy(struct heap_ledger *ledger, struct profile *profile, uint64_t horizon_ns);

/* From any thread: a chosen process outlives the run. */
void heap_ledger_note_survivors(struct heap_ledger *ledger, uint64_t end_ns);

/* Adds all that is left, and sets the totals. */
void heap_ledger_finish(struct heap_ledger *ledger, struct profile *profile,
			struct summary_heap *totals);
