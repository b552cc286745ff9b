#include "capture/alertness.h"

#include "base/clock.h"
#include "base/macros.h"
#include "capture/probes/probe_event.h"

#define ALERT_RECORDS 64
#define MAX_POLL_NS (10 * NS_PER_MS)

/*
 * Until a new mapping has been read, BPF counts frame-pointer stacks as repeats of the old one's.
 */
static uint64_t poll_ns(const struct capture_options *options)
{
	if (options->unwind != UNWIND_FRAME_POINTERS)
		return 0;
	if (options->period || !options->frequency_hz)
		return NS_PER_MS;
	return MAX(NS_PER_MS, MIN(NS_PER_S / options->frequency_hz, MAX_POLL_NS));
}

struct alertness alertness_make(const struct capture_options *options)
{
	enum probe_kind probe = probe_event_kind(probe_event_in(options));

	return (struct alertness){ .is_alert = true,
				   .is_always_alert =
					   options->mode == MODE_HEAP || probe == PROBE_UPROBE,
				   .due_ns = UINT64_MAX,
				   .poll_ns = poll_ns(options) };
}

void alertness_note(struct alertness *alertness, size_t records, bool saw_strange, uint64_t now_ns)
{
	bool was_alert = alertness->is_alert;
	bool polled_in_vain = !was_alert && !records && now_ns >= alertness->due_ns;

	alertness->dull_records += records;
	if (saw_strange || polled_in_vain || alertness->is_always_alert)
		alertness->dull_records = 0;
	alertness->is_alert = alertness->dull_records < ALERT_RECORDS;

	if (alertness->is_alert) /* what came between the drain and now has woken nobody */
		alertness->due_ns = was_alert ? UINT64_MAX : now_ns;
	else
		alertness->due_ns = alertness->poll_ns ? now_ns + alertness->poll_ns : UINT64_MAX;
}
