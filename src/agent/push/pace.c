#include "agent/push/pace.h"

#include "base/clock.h"
#include "base/hash.h"

#define TOO_MANY_REQUESTS 429
#define INTERNAL_ERROR 500
#define FIRST_PAUSE_NS NS_PER_S
#define MAX_PAUSE_NS (60 * NS_PER_S)
#define FIRST_PART_PAUSE_NS (500 * NS_PER_MS)
#define MAX_PART_DOUBLINGS 10U
/* With those pauses, that is half an hour at least in which the server took other parts. */
#define MAX_STRIKES 13

void push_pace_answered(struct push_pace *pace, bool was_taken)
{
	pace->taken += was_taken;
	pace->window = MIN(pace->window + 1, PUSH_MAX_WINDOW);
	pace->pause_ns = pace->retry_at_ns = 0;
	pace->pauses_all = false;
}

static void slow_down(struct push_pace *pace, int status, uint64_t now_ns)
{
	pace->round++;
	if (status == TOO_MANY_REQUESTS && pace->window > 1) {
		pace->window /= 2;
		return;
	}
	pace->window = 1;
	pace->pauses_all = status != TOO_MANY_REQUESTS && status != INTERNAL_ERROR;
	pace->pause_ns = MIN(MAX(2 * pace->pause_ns, FIRST_PAUSE_NS), MAX_PAUSE_NS);
	/* At random, so that a cluster's agents do not all come back at once. */
	pace->retry_at_ns = now_ns + pace->pause_ns -
			    hash_bytes(&now_ns, sizeof(now_ns)) % (pace->pause_ns / 2);
}

bool push_pace_failed(struct push_pace *pace, uint64_t round, const struct push_outcome *outcome,
		      struct part_history *part, uint64_t now_ns)
{
	part->strikes += part->failures && pace->taken > part->taken_by_last_failure;
	part->own_failures += part->strikes > 0;
	part->failures++;
	part->taken_by_last_failure = pace->taken;
	part->due_ns =
		now_ns + (FIRST_PART_PAUSE_NS << MIN(part->own_failures, MAX_PART_DOUBLINGS));

	uint64_t *barred_until_ns = part->strikes ? &part->due_ns : &pace->barred_until_ns;

	*barred_until_ns = MAX(*barred_until_ns, now_ns + outcome->retry_after_ns);
	if (!part->strikes && round == pace->round)
		slow_down(pace, outcome->status, now_ns);
	return part->strikes < MAX_STRIKES;
}
