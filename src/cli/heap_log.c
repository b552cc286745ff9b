#include "cli/heap_log.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/plural.h"
#include "format/view/empty_heap.h"
#include "format/view/figures.h"

/* With so many stacks, chance is a fifth of the result. */
#define FEW_STACKS 25
#define NOTABLE_PART 5

void heap_log_doubts(const struct summary *summary, const struct profile *profile)
{
	const struct summary_calls *calls = &summary->calls;
	uint64_t in_use_bytes = summary->heap.in_use.bytes;
	AUTO(free) char *emptiness = empty_heap_explain(profile);

	if (calls->thinned_samples)
		log_info("allocations came so fast that %" PRIu64
			 " stack%s for more than %s, so the amounts are rougher",
			 calls->thinned_samples,
			 calls->thinned_samples == 1 ? " stands" : "s stand",
			 figure_size(summary->period).text);
	if (calls->missed)
		log_warning(
			"%" PRIu64
			" change%s to the heap went unrecorded, since hostprof was busy; raise -c",
			calls->missed, plural(calls->missed));
	if (calls->late_uprobes)
		log_info(
			"%" PRIu64
			" time%s, a new process or library ran for some milliseconds before it had its breakpoints; what it allocated then is missing",
			calls->late_uprobes, plural(calls->late_uprobes));
	if (summary->heap.go_unjudged_bytes > in_use_bytes / NOTABLE_PART)
		log_info(
			"%s of what is in use may be garbage, which Go's collector has yet to free; to tell, record for two collections, or 5 minutes",
			figure_size(summary->heap.go_unjudged_bytes).text);
	if (emptiness)
		log_info("%s", emptiness);
	else if (in_use_bytes && in_use_bytes < FEW_STACKS * summary->period &&
		 calls->of_allocators && !summary->heap.go_processes)
		log_info("a stack is taken every %s, which is rough for so little; lower -c",
			 figure_size(summary->period).text);
}

void heap_log_nothing(const struct summary *summary)
{
	double seconds = (double)summary->duration_ns / NS_PER_S;

	if (summary->calls.of_allocators)
		log_info("heap: 0 samples in %.1f s; %" PRIu64
			 " call%s allocated too little for one every %s; lower -c",
			 seconds, summary->calls.of_allocators,
			 plural(summary->calls.of_allocators), figure_size(summary->period).text);
	else
		log_info("heap: 0 samples in %.1f s; nothing was seen to allocate", seconds);
}

char *heap_log_total(const struct summary *summary)
{
	return xasprintf("%s in use of %s allocated, ",
			 figure_size(summary->heap.in_use.bytes).text,
			 figure_size(summary->heap.allocated.bytes).text);
}
