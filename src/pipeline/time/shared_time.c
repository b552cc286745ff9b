#include "pipeline/time/shared_time.h"

#include "base/clock.h"
#include "pipeline/time/report_part.h"

#define MAX_SUM_NS (100 * NS_PER_MS) /* if times are kept */

static void add_sum(struct wait_sum *sum, const struct wait_sum *more)
{
	for (size_t i = 0; i < WAIT_STATE_COUNT; i++) {
		sum->ns[i] += more->ns[i];
		sum->count[i] += more->count[i];
		sum->longest_ns[i] = MAX(sum->longest_ns[i], more->longest_ns[i]);
	}
	sum->from_ns = MIN(sum->from_ns ?: more->from_ns, more->from_ns ?: sum->from_ns);
	sum->until_ns = MAX(sum->until_ns, more->until_ns);
}

static uint64_t total_ns(const struct wait_sum *sum)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < WAIT_STATE_COUNT; i++)
		ns += sum->ns[i];
	return ns;
}

/* What is less than a microsecond stays for the next time. */
void shared_time_write(struct wait_time *waits, struct wait *wait)
{
	struct wait_sum *sum = &wait->shared, rest = { 0 };

	/* If its own time has not been written by now, it was too short. */
	if (waits->min_wait_ns) {
		attribution_leave_out(waits->stacks->attribution, wait->stack.count);
		wait->stack.count = 0;
	}
	for (enum wait_state i = 0; i < WAIT_STATE_COUNT; i++) {
		waiter_write(waits, wait, i,
			     (struct spent_time){ .us = sum->ns[i] / NS_PER_US,
						  .from_ns = sum->from_ns,
						  .until_ns = sum->until_ns,
						  .waits = sum->count[i],
						  .longest_ns = sum->longest_ns[i] });
		rest.ns[i] = sum->ns[i] % NS_PER_US;
	}
	*sum = rest;
}

static struct debt *debt_at(struct waiter *waiter, uint32_t site)
{
	struct debt *unused = NULL;

	for (struct debt *debt = waiter->debts + 1; site && debt < waiter->debts + MAX_DEBTS;
	     debt++) {
		if (debt->site == site)
			return debt;
		if (!debt->site)
			unused = debt;
	}
	if (!unused)
		return waiter->debts;
	unused->site = site;
	return unused;
}

/* wait may be NULL. */
static void pay(struct wait_time *waits, struct debt *debt, struct wait *wait)
{
	if (wait)
		add_sum(&wait->shared, &debt->sum);
	else
		waits->ownerless_ns += total_ns(&debt->sum);
	*debt = (struct debt){ 0 };
}

void shared_time_pay_all(struct wait_time *waits, struct waiter *waiter)
{
	for (size_t i = 0; i < MAX_DEBTS; i++)
		pay(waits, &waiter->debts[i], waiter_find(waiter, 0));
}

/* Not if its sample was dropped, or its thread ran before the stack was copied. */
static bool can_stand_in(const struct wait *wait)
{
	return !wait->is_lost && wait->stack.quality.truncation != TRUNCATION_STACK_UNREADABLE;
}

void shared_time_pay_site(struct wait_time *waits, struct waiter *waiter, struct wait *wait)
{
	for (size_t i = 1; can_stand_in(wait) && i < MAX_DEBTS; i++) {
		if (waiter->debts[i].site == wait->site)
			pay(waits, &waiter->debts[i], wait);
	}
}

/* Where a share's time is to be added. wait is its stand-in, or NULL. */
static struct wait_sum *sum_for(struct waiter *waiter, const struct wait_share *share,
				struct wait *wait)
{
	if (wait && (can_stand_in(wait) || !wait->site))
		return &wait->shared;

	uint32_t site = wait ? wait->site : share->site;
	for (struct wait *other = waiter->waits; site && other; other = other->next) {
		if (other->site == site && can_stand_in(other))
			return &other->shared;
	}
	return &debt_at(waiter, site)->sum;
}

static struct wait_sum sum_of_share(const struct event *event, const struct wait_share *share,
				    uint64_t limit_ns)
{
	const struct wait_report *report = &event->wait_report;
	struct wait_sum sum = { .from_ns = MIN(report->from_ns, limit_ns),
				.until_ns = MIN(report->until_ns ?: event->time_ns, limit_ns) };

	for (size_t i = 0; i < WAIT_STATE_COUNT; i++) {
		sum.ns[i] = report_part_before(event, share->ns[i], limit_ns);
		sum.count[i] = (uint32_t)report_part_before(event, share->count[i], limit_ns);
		sum.longest_ns[i] = share->longest_ns[i];
	}
	return sum;
}

void shared_time_add(struct wait_time *waits, struct waiter *waiter, struct wait *wait,
		     const struct event *report, const struct wait_share *share, uint64_t limit_ns)
{
	struct wait_sum sum = sum_of_share(report, share, limit_ns);

	if (!waiter)
		waits->lost_ns += total_ns(&sum);
	else if (total_ns(&sum))
		add_sum(sum_for(waiter, share, wait), &sum);
}

static bool is_due(const struct wait_time *waits, const struct wait_sum *sum)
{
	return waits->keeps_times && sum->until_ns - sum->from_ns >= MAX_SUM_NS;
}

void shared_time_pay_if_due(struct wait_time *waits, struct waiter *waiter)
{
	if (is_due(waits, &waiter->debts[0].sum) && waiter_find(waiter, 0))
		pay(waits, &waiter->debts[0], waiter_find(waiter, 0));
}

void shared_time_write_if_due(struct wait_time *waits, struct wait *wait)
{
	if (is_due(waits, &wait->shared))
		shared_time_write(waits, wait);
}
