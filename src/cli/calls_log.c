#include "cli/calls_log.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/plural.h"
#include "capture/perf/event_kind.h"
#include "capture/probes/probe_event.h"

void calls_log_doubts(const struct summary *summary)
{
	const struct summary_calls *calls = &summary->calls;

	if (calls->thinned_samples)
		log_info(
			"the counts are estimates: %" PRIu64
			" sample%s taken by chance, since calls came faster than %d a second or than they could be read",
			calls->thinned_samples, calls->thinned_samples == 1 ? " was" : "s were",
			PROBE_EXACT_RATE);
	if (calls->missed)
		log_warning("up to %" PRIu64
			    " call%s missed, while the same CPU was counting another",
			    calls->missed, calls->missed == 1 ? " was" : "s were");
	if (calls->late_uprobes)
		log_warning(
			"%" PRIu64
			" time%s, a new process or file ran before it had its breakpoint, so its first calls may be missing",
			calls->late_uprobes, plural(calls->late_uprobes));
}

bool calls_log_none_fired(const struct summary *summary)
{
	struct event_kind kind;

	if (!summary->calls.are_counted &&
	    (!summary->event || !event_kind_find(summary->event, &kind) ||
	     !event_kind_may_be_rare(&kind)))
		return false;
	log_info("%s: 0 samples in %.1f s; it %s in what was selected", summary->event,
		 (double)summary->duration_ns / NS_PER_S,
		 summary->period > 1 ? "fired too rarely for this -c, or not at all,"
				     : "never fired");
	return true;
}

char *calls_log_total(const struct summary *summary)
{
	const struct summary_calls *calls = &summary->calls;

	if (!calls->are_counted)
		return xstrdup("");
	return xasprintf("%s%" PRIu64 " call%s, ",
			 calls->thinned_samples || summary->period > 1 ? "about " : "",
			 calls->total, plural(calls->total));
}
