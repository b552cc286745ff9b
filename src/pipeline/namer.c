#include "pipeline/namer.h"

#include "base/io/foreign_file.h"
#include "base/threads/thread.h"
#include "pipeline/fair_share.h"
#include "pipeline/time/time_attribution.h"
#include "profile/heap.h"
#include "profile/waits.h"
#include "symbol/kernel_build_id.h"
#include "symbol/kernel_namer.h"

#define READER_NUMBER 1

struct namer {
	struct namer_options options;
	struct naming_queue queue;
	pthread_t thread;
	bool has_thread;

	struct profile *profile;
	struct symbolizer *symbolizer;
	struct kernel_namer *kernel_namer;
	struct time_attribution *time; /* NULL unless the profile has waits */
	struct fair_share fair_share;
	struct frame_ids stack; /* of the sample in hand */

	atomic_bool is_full;
	pthread_mutex_t progress_lock;
	struct account progress;
};

static struct profile *new_profile(const struct namer_options *options)
{
	struct profile *profile = profile_new(options->max_profile_bytes);
	struct profile_info info = { 0 };

	if (options->summary->quantity == QUANTITY_HEAP)
		heap_describe(&info);
	else
		waits_describe(&info, options->summary->quantity);
	profile_set_info(profile, &info);
	return profile;
}

struct namer *namer_new(const struct namer_options *options)
{
	struct namer *namer = xzalloc(sizeof(*namer));
	struct summary *summary = options->summary;

	namer->options = *options;
	naming_queue_init(&namer->queue);
	pthread_mutex_init(&namer->progress_lock, NULL);
	fair_share_init(&namer->fair_share);
	namer->profile = new_profile(options);
	namer->symbolizer = symbolizer_new(namer->profile, options->detail);
	namer->kernel_namer = kernel_namer_new(namer->profile, KALLSYMS_PATH);
	if (options->detail.addresses)
		kernel_namer_keep_addresses(namer->kernel_namer, KERNEL_BUILD_ID_NOTES_PATH);
	if (quantity_has_waits(summary->quantity))
		namer->time = time_attribution_new(&(struct time_attribution_options){
			summary->quantity, options->attribution, namer->profile, &summary->time,
			options->has_late_filter, options->min_wait_ns, options->keeps_times });
	return namer;
}

void namer_free(struct namer *namer)
{
	naming_queue_close(&namer->queue);
	if (namer->has_thread)
		pthread_join(namer->thread, NULL);
	naming_queue_done(&namer->queue);
	if (namer->time)
		time_attribution_free(namer->time);
	symbolizer_free(namer->symbolizer);
	kernel_namer_free(namer->kernel_namer);
	profile_free(namer->profile);
	fair_share_done(&namer->fair_share);
	vector_done(&namer->stack);
	pthread_mutex_destroy(&namer->progress_lock);
	free(namer);
}

void namer_enlarge(struct namer *namer, unsigned int doublings)
{
	symbolizer_enlarge(namer->symbolizer, doublings);
}

static void append_marker(struct namer *namer, enum marker marker)
{
	vector_push(&namer->stack, profile_marker(namer->profile, marker));
}

static struct kernel_stack kernel_stack_of(const struct walked_sample *walked)
{
	const struct traced_sample *sample = &walked->sample;

	return (struct kernel_stack){ walked->kernel_frames, sample->time_ns, sample->wait,
				      sample->wake_up };
}

static void append_frames(struct namer *namer, const struct walked_sample *walked,
			  struct stack_quality *quality)
{
	const struct kernel_stack kernel = kernel_stack_of(walked);

	if (walked->user_stack == USER_STACK_IN_EXEC)
		append_marker(namer, MARKER_EXEC);
	if (walked->user_stack == USER_STACK_IN_EXIT)
		append_marker(namer, MARKER_EXIT);

	fair_share_begin(&namer->fair_share, walked->owner, &walked->sample);
	struct naming_outcome user = symbolizer_append_user(
		namer->symbolizer, walked->user_frames, walked->user_frame_count, &namer->stack);
	fair_share_end(&namer->fair_share);
	quality->named = kernel_namer_append(namer->kernel_namer, &kernel, &namer->stack) &&
			 user.has_all_names;
	quality->lacked_memory |= user.lacked_memory;
}

/* Adds to namer->stack, which the result has as its frames. */
static struct traced_sample name_sample(struct namer *namer, const struct walked_sample *walked)
{
	struct traced_sample sample = walked->sample;
	bool is_bare = walked->is_bare || profile_is_full(namer->profile);

	if (is_bare)
		sample.quality = (struct stack_quality){ .truncation = TRUNCATION_MEMORY_LIMIT };
	if (sample.quality.truncation != TRUNCATION_NONE)
		append_marker(namer, MARKER_TRUNCATED);
	if (!is_bare)
		append_frames(namer, walked, &sample.quality);
	if (sample.quality.lacked_memory || sample.quality.truncation == TRUNCATION_MEMORY_LIMIT)
		namer->options.summary->memory.degraded_samples += sample.count;
	sample.frames = namer->stack;
	return sample;
}

static void take_waker(struct namer *namer, struct walked_sample walked)
{
	const struct kernel_stack kernel = kernel_stack_of(&walked);

	namer->stack.count = 0;
	append_marker(namer, MARKER_WOKEN_BY);
	if (kernel_namer_is_interrupt(namer->kernel_namer, &kernel)) {
		append_marker(namer, MARKER_INTERRUPT);
		walked.sample.wake_up.waker = WAKER_INTERRUPT;
		walked.user_stack = USER_STACK_NONE;
		walked.user_frame_count = 0;
		walked.sample.quality = (struct stack_quality){ .truncation = TRUNCATION_NONE };
	} else {
		grouping_append_roots(
			&(struct grouping){ .keys = { GROUP_THREAD }, .count = 1 },
			&(struct identity){ .thread = walked.sample.origin.thread_comm },
			namer->profile, &namer->stack);
	}

	struct traced_sample sample = name_sample(namer, &walked);
	time_attribution_add(namer->time, &sample);
}

static void take_sample(struct namer *namer, const struct walked_sample *walked)
{
	namer->stack.count = 0;

	struct traced_sample sample = name_sample(namer, walked);
	attribution_identify(namer->options.attribution, &sample);
	if (namer->time)
		time_attribution_add(namer->time, &sample);
	else
		attribution_add(namer->options.attribution, namer->profile, &sample);
}

static void publish(struct namer *namer)
{
	struct account account = attribution_account(namer->options.attribution);

	namer->is_full = profile_is_full(namer->profile);
	LOCK_SCOPE(&namer->progress_lock);
	namer->progress = account;
}

static void take_items(void *context, const struct naming_item *item)
{
	struct namer *namer = context;

	for (; item; item = item->next) {
		const struct event *event = item->event;

		if (event && event->type == EVENT_WAIT_REPORT)
			time_attribution_report(namer->time, event);
		else if (event)
			kernel_namer_apply(namer->kernel_namer, event);
		else if (item->walked.sample.wake_up.id)
			take_waker(namer, item->walked);
		else if (item->walked.sample.count)
			take_sample(namer, &item->walked);
		else
			time_attribution_add(namer->time, &item->walked.sample);
	}
	publish(namer);
}

static void *run(void *context)
{
	struct namer *namer = context;

	foreign_file_set_reader(READER_NUMBER);
	while (naming_queue_serve(&namer->queue, take_items, namer))
		;
	return NULL;
}

int namer_start(struct namer *namer, uint64_t start_ns, uint64_t period_ns)
{
	if (namer->time)
		time_attribution_start(namer->time, start_ns, period_ns);

	int rc = thread_start(&namer->thread, "hostprof-name", run, namer);
	namer->has_thread = rc == 0;
	return rc;
}

struct naming_queue *namer_queue(struct namer *namer)
{
	return &namer->queue;
}

void namer_stop_time(struct namer *namer, uint64_t end_ns)
{
	if (namer->time)
		time_attribution_stop(namer->time, end_ns);
}

bool namer_is_full(const struct namer *namer)
{
	return namer->is_full;
}

struct account namer_progress(struct namer *namer)
{
	LOCK_SCOPE(&namer->progress_lock);
	return namer->progress;
}

void namer_tidy(struct namer *namer, uint64_t horizon_ns)
{
	if (namer->time)
		time_attribution_tidy(namer->time, horizon_ns);
	attribution_tidy(namer->options.attribution, namer->profile, horizon_ns);
	fair_share_tidy(&namer->fair_share);
	publish(namer);
}

static void write_all(struct namer *namer, uint64_t end_ns, struct profile *next)
{
	if (namer->time)
		time_attribution_settle(namer->time, end_ns);
	attribution_flush(namer->options.attribution, namer->profile, next);
}

struct profile *namer_cut(struct namer *namer, uint64_t end_ns)
{
	struct profile *profile = namer->profile, *next = new_profile(&namer->options);

	write_all(namer, end_ns, next);
	namer->profile = next;
	symbolizer_set_profile(namer->symbolizer, next);
	kernel_namer_set_profile(namer->kernel_namer, next);
	if (namer->time)
		time_attribution_set_profile(namer->time, next);
	publish(namer);
	return profile;
}

void namer_finish(struct namer *namer)
{
	write_all(namer, UINT64_MAX, NULL);
	publish(namer);
}

struct profile *namer_profile(const struct namer *namer)
{
	return namer->profile;
}
