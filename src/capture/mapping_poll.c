#include "capture/mapping_poll.h"

#include "base/clock.h"
#include "base/macros.h"

#define MIN_PERIOD_NS (4 * NS_PER_MS)
#define MAX_PERIOD_NS (10 * NS_PER_MS)
#define PERIODS_PER_POLL 5
#define RECORDS_TO_JUDGE 64
/* About 40 execs. With fewer, polling would wake the reader about as often. */
#define MIN_RECORDS_PER_S 200

/* A process that ends between two polls has a few samples at most, but any number of waits. */
uint64_t mapping_poll_interval_ns(const struct capture_options *options)
{
	if (options->mode != MODE_CPU || options->period || !options->frequency_hz)
		return 0;

	uint64_t period_ns = NS_PER_S / options->frequency_hz;
	/* Until a new mapping has been read, BPF counts its stacks as repeats of the old one's. */
	uint64_t periods = options->unwind == UNWIND_FRAME_POINTERS ? 1 : PERIODS_PER_POLL;

	return period_ns < MIN_PERIOD_NS ? 0 : periods * MIN(period_ns, MAX_PERIOD_NS);
}

struct mapping_poll mapping_poll_make(uint64_t interval_ns)
{
	return (struct mapping_poll){ .due_ns = UINT64_MAX, .interval_ns = interval_ns };
}

void mapping_poll_note(struct mapping_poll *poll, size_t records, bool is_urgent, uint64_t now_ns)
{
	bool was_polling = poll->is_polling;
	bool is_slow = !poll->interval_ns ||
		       now_ns - poll->since_ns >= NS_PER_S * RECORDS_TO_JUDGE / MIN_RECORDS_PER_S;

	poll->records += records;
	if (is_urgent || is_slow || poll->records >= RECORDS_TO_JUDGE) {
		poll->is_polling = !is_urgent && !is_slow;
		poll->since_ns = now_ns;
		poll->records = 0;
	}

	if (poll->is_polling)
		poll->due_ns = now_ns + poll->interval_ns;
	else /* what came between the drain and now has woken nobody */
		poll->due_ns = was_polling ? now_ns : UINT64_MAX;
}
