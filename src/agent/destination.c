#include "agent/destination.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "agent/log_backoff.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/threads/thread.h"

#define NOTABLE_STALL_NS (10 * NS_PER_S)
#define WAITING_SHARE_OF_MEMORY 4

struct destination {
	struct destination_options options;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct shared_slice *in_hand; /* or NULL while it is idle */
	uint64_t began_ns;
	struct slice waiting;
	bool is_closed, is_left_behind;

	struct write_stats stats;
	struct log_backoff of_failures, of_stalls, of_cuts;
	bool wrote_last, owes_good_news;
};

struct shared_slice *shared_slice_new(struct slice slice)
{
	struct shared_slice *shared = xmalloc(sizeof(*shared));

	*shared = (struct shared_slice){ .slice = slice, .references = 1 };
	return shared;
}

void shared_slice_release(struct shared_slice *shared)
{
	if (atomic_fetch_sub(&shared->references, 1) != 1)
		return;
	slice_done(&shared->slice);
	free(shared);
	/* Else the largest interval ever would set our size for good. */
	malloc_trim(0);
}

static const char *name_of(const struct destination *destination)
{
	return strcmp(destination->options.path, "-") == 0 ? "stdout" : destination->options.path;
}

static int write_profile(const struct destination_options *options, const struct profile *profile,
			 struct error *err)
{
	struct output_dir dir = { options->path, options->format, options->keep_bytes };

	return options->is_folder
		       ? output_dir_write(&dir, profile, err)
		       : output_write_profile(options->path, options->format, profile, err);
}

static void count_write(struct destination *destination, int rc, const struct error *err)
{
	struct write_stats *stats = &destination->stats;

	destination->wrote_last = rc == 0 || rc == -EPIPE;
	stats->written += rc == 0;
	stats->failed += !destination->wrote_last;
	stats->skipped += rc == OUTPUT_DIR_NO_ROOM;
	if (rc == 0 && destination->owes_good_news) {
		log_info("profiles are being written again to %s (failed writes so far: %" PRIu64
			 ")",
			 name_of(destination), stats->failed);
		destination->owes_good_news = false;
	}
	if (!destination->wrote_last &&
	    log_backoff_is_due(&destination->of_failures, clock_now_ns())) {
		log_error("%s (failed writes so far: %" PRIu64 ")", err->text, stats->failed);
		destination->owes_good_news = true;
	}
}

static void begin(struct destination *destination, struct shared_slice *interval)
{
	destination->in_hand = interval;
	destination->began_ns = clock_now_ns();
	pthread_cond_broadcast(&destination->changed);
}

static void destroy(struct destination *destination)
{
	slice_done(&destination->waiting);
	pthread_cond_destroy(&destination->changed);
	pthread_mutex_destroy(&destination->lock);
	free(destination);
}

static void *work(void *context)
{
	struct destination *destination = context;

	pthread_mutex_lock(&destination->lock);
	while (destination->in_hand || !destination->is_closed) {
		struct shared_slice *interval = destination->in_hand;
		struct error err;

		if (!interval) {
			pthread_cond_wait(&destination->changed, &destination->lock);
			continue;
		}
		pthread_mutex_unlock(&destination->lock);
		int rc = write_profile(&destination->options, interval->slice.profile, &err);
		shared_slice_release(interval);
		pthread_mutex_lock(&destination->lock);

		count_write(destination, rc, &err);
		begin(destination,
		      destination->waiting.profile ? shared_slice_new(destination->waiting) : NULL);
		destination->waiting = (struct slice){ 0 };
	}

	bool is_left_behind = destination->is_left_behind;
	pthread_mutex_unlock(&destination->lock);
	if (is_left_behind)
		destroy(destination);
	return NULL;
}

int destination_new(const struct destination_options *options, struct destination **out,
		    struct error *err)
{
	struct destination *destination = xmalloc(sizeof(*destination));

	*destination = (struct destination){ .options = *options,
					     .lock = PTHREAD_MUTEX_INITIALIZER,
					     .changed = PTHREAD_COND_INITIALIZER };

	int rc = thread_start(&destination->thread, "hostprof-write", work, destination);
	if (rc < 0) {
		destroy(destination);
		return error_sys(err, rc, "start a thread");
	}
	*out = destination;
	return 0;
}

void destination_free(struct destination *destination)
{
	pthread_t thread = destination->thread;

	pthread_mutex_lock(&destination->lock);
	bool is_busy = destination->in_hand;
	destination->is_closed = true;
	destination->is_left_behind = is_busy;
	pthread_cond_broadcast(&destination->changed);
	pthread_mutex_unlock(&destination->lock);

	if (is_busy) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	destroy(destination);
}

static void put_off(struct destination *destination, const struct slice *interval)
{
	struct account *sum = &destination->waiting.account;
	uint64_t complete = sum->complete + interval->account.complete;

	slice_append(&destination->waiting, interval,
		     memory_budget_share(WAITING_SHARE_OF_MEMORY, PROFILE_DEFAULT_MAX_BYTES));
	if (sum->complete < complete && log_backoff_is_due(&destination->of_cuts, clock_now_ns()))
		log_warning(
			"the samples that wait for %s have used up their memory; further ones lose their stacks there (memory_limit)",
			name_of(destination));
}

bool destination_submit(struct destination *destination, struct shared_slice *interval,
			bool is_last)
{
	LOCK_SCOPE(&destination->lock);
	if (is_last)
		destination->of_failures = (struct log_backoff){ 0 };
	if (destination->in_hand) {
		put_off(destination, &interval->slice);
		return false;
	}
	atomic_fetch_add(&interval->references, 1);
	begin(destination, interval);
	return true;
}

bool destination_wait(struct destination *destination, uint64_t deadline_ns)
{
	struct timespec until = clock_deadline(deadline_ns);

	LOCK_SCOPE(&destination->lock);
	while (destination->in_hand && clock_now_ns() < deadline_ns)
		pthread_cond_clockwait(&destination->changed, &destination->lock, CLOCK_MONOTONIC,
				       &until);
	return !destination->in_hand;
}

static uint64_t blocked_ns(const struct destination *destination)
{
	return destination->in_hand ? clock_now_ns() - destination->began_ns : 0;
}

void destination_report(struct destination *destination, struct write_stats *sum)
{
	LOCK_SCOPE(&destination->lock);
	uint64_t for_ns = blocked_ns(destination);

	sum->written += destination->stats.written;
	sum->failed += destination->stats.failed;
	sum->skipped += destination->stats.skipped;
	sum->blocked_ns = MAX(sum->blocked_ns, for_ns);
	if (for_ns < NOTABLE_STALL_NS ||
	    !log_backoff_is_due(&destination->of_stalls, clock_now_ns()))
		return;
	log_warning("a write to %s has been blocked for %" PRIu64
		    " s; sampling goes on, and the next profile there will be longer",
		    name_of(destination), for_ns / NS_PER_S);
	destination->owes_good_news = true;
}

bool destination_conclude(struct destination *destination)
{
	LOCK_SCOPE(&destination->lock);
	if (!destination->in_hand)
		return destination->wrote_last;

	destination->stats.failed += destination->waiting.profile ? 2 : 1;
	slice_done(&destination->waiting);
	destination->of_stalls.next_ns = UINT64_MAX;
	log_error("gave up on %s, where a write has been blocked for %" PRIu64
		  " s; it lacks the profiles since then",
		  name_of(destination), blocked_ns(destination) / NS_PER_S);
	return false;
}
