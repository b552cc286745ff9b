/*
 * The time of waits that have no stack. A report shares it out to stand-ins, as event/wait.h
 * describes. What finds none is a debt, which the thread's next stack from that site pays, or in
 * the end its wait without a stack. It is part of wait_time.h.
 */
#pragma once

#include "pipeline/time/waiter.h"

/* One share of the report. wait is its stand-in, or NULL. Without a waiter, the time is lost. */
void shared_time_add(struct wait_time *waits, struct waiter *waiter, struct wait *wait,
		     const struct event *report, const struct wait_share *share, uint64_t limit_ns);

/* Gives a new wait the debt of its site, if it can stand in. */
void shared_time_pay_site(struct wait_time *waits, struct waiter *waiter, struct wait *wait);

/* Gives all debts to the wait without a stack. */
void shared_time_pay_all(struct wait_time *waits, struct waiter *waiter);

/* Writes the time that the wait stands in for. */
void shared_time_write(struct wait_time *waits, struct wait *wait);

/* While times are kept, no sum may span long. The first is for the debt that has no site. */
void shared_time_pay_if_due(struct wait_time *waits, struct waiter *waiter);
void shared_time_write_if_due(struct wait_time *waits, struct wait *wait);
