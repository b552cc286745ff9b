#include "pipeline/sample_namer.h"

#include "base/clock.h"
#include "base/memory_budget.h"
#include "symbol/kernel_build_id.h"
#include "symbol/kernel_namer.h"

/* The first names take 0.1 to 0.2 s to load, which may be all the time that a JVM has left. */
#define FIRST_DEFERRAL_NS (200 * NS_PER_MS) /* until it shows whether there is a JVM */
#define JVM_DEFERRAL_NS NS_PER_S
#define NAMING_TURN_NS (10 * NS_PER_MS)
#define MAX_DEFERRED_BYTES (4 * MIB)

struct sample_namer {
	struct sample_namer_options options;
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct kernel_namer *kernel_namer;
	struct naming_queue deferred;
	uint64_t deferral_end_ns; /* 0 before the first deferral */
	struct frame_ids stack; /* of the sample in hand */
};

struct sample_namer *sample_namer_new(const struct sample_namer_options *options,
				      struct profile *profile)
{
	struct sample_namer *namer = xzalloc(sizeof(*namer));

	namer->options = *options;
	namer->profile = profile;
	namer->symbolizer = symbolizer_new(profile, options->detail);
	namer->kernel_namer = kernel_namer_new(profile, KALLSYMS_PATH);
	if (options->detail.addresses)
		kernel_namer_keep_addresses(namer->kernel_namer, KERNEL_BUILD_ID_NOTES_PATH);
	return namer;
}

void sample_namer_free(struct sample_namer *namer)
{
	naming_queue_done(&namer->deferred);
	symbolizer_free(namer->symbolizer);
	kernel_namer_free(namer->kernel_namer);
	vector_done(&namer->stack);
	free(namer);
}

void sample_namer_enlarge(struct sample_namer *namer, unsigned int doublings)
{
	symbolizer_enlarge(namer->symbolizer, doublings);
}

void sample_namer_set_profile(struct sample_namer *namer, struct profile *profile)
{
	namer->profile = profile;
	symbolizer_set_profile(namer->symbolizer, profile);
	kernel_namer_set_profile(namer->kernel_namer, profile);
}

static void append_marker(struct sample_namer *namer, enum marker marker)
{
	vector_push(&namer->stack, profile_marker(namer->profile, marker));
}

static void add_stack(struct sample_namer *namer, const struct event *event,
		      struct stack_quality quality)
{
	if (namer->options.time_attribution)
		time_attribution_add_stack(namer->options.time_attribution, event, &namer->stack,
					   quality);
	else
		attribution_add(namer->options.attribution, namer->profile, event, &namer->stack,
				quality, event->sample.count * MAX(1, event->sample.weight));
}

static void name_sample(struct sample_namer *namer, const struct walked_sample *walked)
{
	const struct event *event = walked->event;
	struct stack_quality quality = walked->quality;
	uint64_t refusals = memory_budget_refusals();

	namer->stack.count = 0;
	if (quality.truncation != TRUNCATION_NONE)
		append_marker(namer, MARKER_TRUNCATED);
	if (event->sample.user_stack == USER_STACK_IN_EXEC)
		append_marker(namer, MARKER_EXEC);
	if (event->sample.user_stack == USER_STACK_IN_EXIT)
		append_marker(namer, MARKER_EXIT);

	fair_share_begin(namer->options.fair_share, walked->owner, event);
	quality.named = symbolizer_append_user(namer->symbolizer, walked->frames,
					       walked->frame_count, &namer->stack);
	fair_share_end(namer->options.fair_share);
	quality.named &= kernel_namer_append(namer->kernel_namer, event, &namer->stack);
	add_stack(namer, event, quality);

	if (walked->is_degraded || memory_budget_refusals() != refusals ||
	    quality.truncation == TRUNCATION_MEMORY_LIMIT)
		namer->options.summary->memory.degraded_samples += event->sample.count;
}

static void name_deferred_until(struct sample_namer *namer, uint64_t end_ns)
{
	const struct walked_sample *walked;

	while ((walked = naming_queue_first(&namer->deferred)) && clock_now_ns() < end_ns) {
		name_sample(namer, walked);
		naming_queue_pop(&namer->deferred);
	}
}

void sample_namer_flush(struct sample_namer *namer)
{
	name_deferred_until(namer, UINT64_MAX);
}

/* While there is a JVM, its samples get their turn between one slow load and the next. */
void sample_namer_catch_up(struct sample_namer *namer, uint64_t horizon_ns, bool has_jvm)
{
	if (horizon_ns < namer->deferral_end_ns)
		return;
	if (has_jvm)
		name_deferred_until(namer, clock_now_ns() + NAMING_TURN_NS);
	else
		sample_namer_flush(namer);
}

static void defer_naming(struct sample_namer *namer, const struct walked_sample *walked)
{
	naming_queue_push(&namer->deferred, walked);
	if (namer->deferred.bytes < memory_budget_share(32, MAX_DEFERRED_BYTES))
		return;
	namer->deferral_end_ns = walked->event->time_ns;
	sample_namer_flush(namer);
}

void sample_namer_add_without_frames(struct sample_namer *namer, const struct event *event)
{
	namer->stack.count = 0;
	append_marker(namer, MARKER_TRUNCATED);
	add_stack(namer, event, (struct stack_quality){ .truncation = TRUNCATION_MEMORY_LIMIT });
	namer->options.summary->memory.degraded_samples += event->sample.count;
}

void sample_namer_add(struct sample_namer *namer, const struct walked_sample *walked,
		      bool is_of_new_jvm)
{
	uint64_t time_ns = walked->event->time_ns;

	/* No tables can be evicted while samples wait, so under a limit it takes a JVM. */
	if (is_of_new_jvm)
		namer->deferral_end_ns = time_ns + JVM_DEFERRAL_NS;
	else if (!namer->deferral_end_ns && !memory_budget_is_limited())
		namer->deferral_end_ns = time_ns + FIRST_DEFERRAL_NS;

	if (time_ns < namer->deferral_end_ns || naming_queue_first(&namer->deferred))
		defer_naming(namer, walked);
	else
		name_sample(namer, walked);
}

bool sample_namer_has_deferred(const struct sample_namer *namer)
{
	return naming_queue_first(&namer->deferred) != NULL;
}

void sample_namer_apply(struct sample_namer *namer, const struct event *event)
{
	sample_namer_flush(namer); /* by the kernel's code as it was */
	kernel_namer_apply(namer->kernel_namer, event);
}
