#include "recorder/description.h"

#include <sys/utsname.h>

#include "capture/perf/event_kind.h"
#include "capture/probes/probe_event.h"
#include "profile/heap.h"
#include "profile/waits.h"
#include "recorder/slice.h"

/* Only a clock counts time. A frequency says nothing of how many events lie between two samples. */
static void set_period(struct profile_info *info, const struct summary *summary)
{
	struct event_kind kind;

	if (!summary->period || !summary->event || !event_kind_find(summary->event, &kind))
		return;
	info->weighed = kind.pace == PACE_CLOCK
				? (struct column){ .type = "cpu", .unit = "nanoseconds" }
				: (struct column){ .type = summary->event, .unit = "count" };
	info->period = summary->period;
}

static void describe_counts(struct profile_info *info, const struct summary *summary)
{
	if (summary->quantity == QUANTITY_HEAP) {
		heap_describe(info);
		info->event = "heap";
		info->spaced = (struct column){ .type = "space", .unit = "bytes" };
		info->spacing = summary->period;
		return;
	}
	waits_describe(info, summary->quantity);
	if (probe_event_kind(summary->event))
		info->counted = (struct column){ .type = summary->event, .unit = "count" };
	else if (!quantity_has_waits(summary->quantity))
		set_period(info, summary);
}

void description_set(struct profile *profile, const struct summary *summary, uint64_t start_unix_ns)
{
	struct utsname system;
	const char *uts_name = uname(&system) == 0 ? system.nodename : NULL;
	struct profile_info info = { .host = summary->host ? summary->host : uts_name,
				     .event = summary->event,
				     .start_unix_ns = start_unix_ns,
				     .duration_ns = summary->duration_ns,
				     .frequency_hz = summary->frequency_hz,
				     .taken = summary->samples.taken,
				     .written = summary->samples.written,
				     .lost = account_lost(&summary->samples),
				     .complete = summary->samples.complete };

	describe_counts(&info, summary);
	profile_set_info(profile, &info);
}
