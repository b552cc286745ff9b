#include "cli/run_log.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/plural.h"
#include "capture/probes/probe_event.h"
#include "cli/calls_log.h"
#include "cli/heap_log.h"
#include "cli/naming_advice.h"
#include "cli/withheld_advice.h"
#include "format/view/figures.h"
#include "recorder/slice.h"

#define NOTABLE_PERCENT 1.0
#define NOTABLE_TRUNCATIONS 5 /* in a short run, one odd sample is more than a percent */

struct reason {
	const char *key, *advice;
};

#define X(name, key, advice) { key, advice },
static const struct reason losses[] = { FOR_EACH_LOSS(X) };
static const struct reason truncations[] = { FOR_EACH_TRUNCATION(X) };
#undef X

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

/* For one decimal place, at which only none may show as 0.0 and only all as 100.0. */
static double percent(uint64_t part, uint64_t whole)
{
	if (part == 0)
		return 0;
	if (part >= whole)
		return 100;

	double share = 100.0 * (double)part / (double)whole;
	return MIN(MAX(share, 0.1), 99.9);
}

char *run_log_describe(const struct capture_options *options, const char *event,
		       uint64_t frequency_hz)
{
	if (options->mode == MODE_OFF_CPU)
		return xstrdup("waits");
	if (options->mode == MODE_HEAP)
		return xasprintf("the heap every %s", figure_size(options->period).text);
	if (probe_event_in(options) && options->period == 1)
		return xasprintf("every call of %s", event);
	if (options->period)
		return xasprintf("%s at a period of %" PRIu64, event, options->period);
	return xasprintf("%s at %" PRIu64 " Hz%s", event, frequency_hz,
			 options->mode == MODE_WALL ? " and waits" : "");
}

void run_log_start(const struct capture_options *options, const char *event, uint64_t frequency_hz,
		   uint64_t duration_ns, const char *command)
{
	AUTO(free) char *what = run_log_describe(options, event, frequency_hz);

	if (duration_ns)
		log_info("sampling %s for %g s", what, seconds(duration_ns));
	else if (command)
		log_info("sampling %s until %s ends", what, command);
	else
		log_info("sampling %s; press Ctrl-C to stop", what);
}

void run_log_progress(enum capture_mode mode, const struct account *account, uint64_t elapsed_ns,
		      uint64_t duration_ns)
{
	char limit[32] = "";

	if (duration_ns)
		snprintf(limit, sizeof(limit), " of %g", seconds(duration_ns));
	log_status("%.1f%s s, %" PRIu64 " %s%s, %" PRIu64 " lost", seconds(elapsed_ns), limit,
		   account->taken, capture_mode_has_waits(mode) ? "stack" : "sample",
		   plural(account->taken), account_lost(account));
}

static void advise_on_truncation(const struct summary *summary, enum truncation reason,
				 double share)
{
	const struct culprit *culprit = culprits_worst(&summary->culprits[reason]);
	const char *advice = truncations[reason].advice;
	/* For the other reasons, where a stack ends is chance. */
	bool shows_place = reason == TRUNCATION_NO_CFI || reason == TRUNCATION_BAD_CFI ||
			   reason == TRUNCATION_FRAME_POINTERS;
	AUTO(free) char *where = NULL;

	if (culprit && shows_place && culprit->frame[0])
		where = xasprintf(", chiefly in %s (pid %d), at %s", culprit->comm, culprit->pid,
				  culprit->frame);
	else if (culprit)
		where = xasprintf(", chiefly in %s (pid %d)", culprit->comm, culprit->pid);
	if (reason == TRUNCATION_STACK_CAP && summary->has_stack_cap)
		advice = "leave --stack-bytes out, or raise it";
	log_info("%.1f%% of stacks are truncated (%s)%s: %s", share, truncations[reason].key,
		 where ?: "", advice);
}

static void advise(const struct summary *summary)
{
	const struct account *account = &summary->samples;

	for (size_t i = 0; i < LOSS_COUNT; i++) {
		double share = percent(account->lost[i], account->taken);
		bool is_of_rate = i == LOSS_RING_FULL || i == LOSS_BACKLOG;
		const char *advice = losses[i].advice;

		if (is_of_rate && summary->calls.are_counted)
			advice = "take fewer calls with -c";
		if (is_of_rate && summary->quantity == QUANTITY_HEAP)
			advice = "raise -c";
		if (share >= NOTABLE_PERCENT)
			log_warning("%.1f%% of samples were lost (%s): %s", share, losses[i].key,
				    advice);
	}
	for (size_t i = 0; i < TRUNCATION_COUNT; i++) {
		uint64_t count = account->truncated[i];
		double share = percent(count, account->written);

		if ((share >= NOTABLE_PERCENT && count >= NOTABLE_TRUNCATIONS) ||
		    (count && log_is_verbose()))
			advise_on_truncation(summary, (enum truncation)i, share);
	}
}

/* One stripped function near the root leaves a whole stack unnamed, so this says more. */
static double percent_of_frames_named(const struct profile *profile)
{
	uint64_t named = 0, all = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);
		/* A heap may have nothing in use. */
		uint64_t weight = MAX(stack.count, 1);

		for (size_t i = 0; i < stack.depth; i++) {
			struct frame frame = profile_frame(profile, frame_path_at(stack.frames, i));

			if (frame.kind == FRAME_ROOT ||
			    (frame.kind == FRAME_MARKER && !frame.unnamed))
				continue;
			all += weight;
			named += frame.unnamed ? 0 : weight;
		}
	}
	return percent(named, all);
}

static void tell_time(const struct summary *summary, const struct profile *profile)
{
	const struct account *account = &summary->samples;
	const struct summary_time *time = &summary->time;
	uint64_t off_cpu_us =
		time->sleep_us + time->io_wait_us + time->runnable_us + time->over_quota_us;
	double lost = percent(time->lost_us, time->lost_us + time->on_cpu_us + off_cpu_us);
	char on_cpu[64] = "";

	if (lost >= NOTABLE_PERCENT)
		log_info(
			"%.1f%% of the time is missing: its samples were lost, memory ran short, or its threads ended before a stack was taken; for brief threads, raise -F",
			lost);
	if (summary->quantity == QUANTITY_WALL_TIME)
		snprintf(on_cpu, sizeof(on_cpu), "%.2f s on and ",
			 seconds(time->on_cpu_us * NS_PER_US));
	log_info(
		"%s: threads spent %s%.2f s off the CPU in %.1f s (%.2f s asleep, %.2f s in I/O, %.2f s runnable, %.2f s throttled); %" PRIu64
		" stack%s, %.1f%% complete, %.1f%% of frames named, %.1f%% lost",
		summary_mode_name(summary), on_cpu, seconds(off_cpu_us * NS_PER_US),
		seconds(summary->duration_ns), seconds(time->sleep_us * NS_PER_US),
		seconds(time->io_wait_us * NS_PER_US), seconds(time->runnable_us * NS_PER_US),
		seconds(time->over_quota_us * NS_PER_US), account->written,
		plural(account->written), percent(account->complete, account->written),
		percent_of_frames_named(profile), percent(account_lost(account), account->taken));
}

void run_log_end(const struct summary *summary, const struct profile *profile)
{
	const struct account *account = &summary->samples;
	const char *event = summary->event ? summary->event : "no event";
	bool is_heap = summary->quantity == QUANTITY_HEAP;

	log_verbose("used %.2f s of CPU time and %" PRIu64 " MiB of memory",
		    seconds(summary->self.cpu_ns), summary->self.peak_memory_bytes / MIB);

	bool saw_nothing = !account->taken && !summary->time.lost_us;
	if (saw_nothing && summary->quantity == QUANTITY_OFF_CPU_TIME) {
		log_info(
			"off-cpu: no waits in %.1f s; what was selected ran throughout, or not at all",
			seconds(summary->duration_ns));
		return;
	}
	if (is_heap)
		heap_log_doubts(summary, profile);
	else
		calls_log_doubts(summary);
	if (saw_nothing && is_heap) {
		heap_log_nothing(summary);
		return;
	}
	if (saw_nothing && calls_log_none_fired(summary))
		return;
	if (saw_nothing) {
		log_info(
			"%s: 0 samples in %.1f s; what was selected was idle, or ran too briefly for "
			"this rate",
			event, seconds(summary->duration_ns));
		return;
	}
	if (summary->memory.degraded_samples > account->truncated[TRUNCATION_MEMORY_LIMIT]) {
		uint64_t count = summary->memory.degraded_samples -
				 account->truncated[TRUNCATION_MEMORY_LIMIT];

		log_warning("%" PRIu64 " %s names for want of memory; raise --max-memory", count,
			    count == 1 ? "sample lacks" : "samples lack");
	}
	if (summary->tracking_gaps)
		log_warning(
			"fell behind the kernel's reports of mappings and processes, so some stacks may be truncated (no_mapping) and exits missed; give hostprof more CPU time");
	advise(summary);
	naming_advice_give(profile);
	withheld_advice_give(summary);
	if (quantity_has_waits(summary->quantity)) {
		tell_time(summary, profile);
		return;
	}

	AUTO(free) char *total = is_heap ? heap_log_total(summary) : calls_log_total(summary);
	log_info("%s: %s%" PRIu64
		 " sample%s in %.1f s, %.1f%% complete, %.1f%% of frames named, %.1f%% lost",
		 event, total, account->written, plural(account->written),
		 seconds(summary->duration_ns), percent(account->complete, account->written),
		 percent_of_frames_named(profile), percent(account_lost(account), account->taken));
}
