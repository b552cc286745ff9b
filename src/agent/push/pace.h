/*
 * How many requests a server gets at once, and when to try again.
 *
 * The window grows by one with each answer, as in TCP's slow start. An answer of "too many" halves
 * it. Any other failure shuts it to one, and brings a pause that doubles. Where the answer may be
 * about that part alone, the pause is only for parts that have been tried. One that fails again
 * after the server has taken others is itself at fault: it then waits alone, and slows no other.
 */
#pragma once

#include "agent/push/request.h"
#include "agent/push/spool.h"

/* Pyroscope 2 answers at its next flush, every 500 ms, so this gives 3,840 parts a minute. */
#define PUSH_MAX_WINDOW 32

struct push_pace {
	unsigned int window;
	uint64_t round; /* requests of an earlier one tell nothing new when they fail */
	uint64_t taken;
	uint64_t pause_ns; /* 0 while all is well */
	bool pauses_all; /* or else new parts may go */
	uint64_t retry_at_ns, barred_until_ns; /* our choice, and the server's */
};

#define PUSH_PACE_INIT ((struct push_pace){ .window = 1 })

/* The server has taken a part, or refused it for good. */
void push_pace_answered(struct push_pace *pace, bool was_taken);

/* Of a request that began in that round. Returns whether the part deserves another try. */
bool push_pace_failed(struct push_pace *pace, uint64_t round, const struct push_outcome *outcome,
		      struct part_history *part, uint64_t now_ns);
