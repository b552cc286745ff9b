#include "recorder/cutter.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/threads/thread.h"
#include "recorder/description.h"

#define MAX_CLOCK_DRIFT_NS (100 * NS_PER_MS)

int cutter_init(struct cutter *cutter)
{
	*cutter = (struct cutter){ .lock = PTHREAD_MUTEX_INITIALIZER,
				   .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	return cutter->ready_fd < 0 ? -errno : 0;
}

void cutter_done(struct cutter *cutter)
{
	slice_done(&cutter->ready);
	auto_close(&cutter->ready_fd);
	pthread_mutex_destroy(&cutter->lock);
}

bool cutter_request(struct cutter *cutter, uint64_t due_ns)
{
	LOCK_SCOPE(&cutter->lock);
	if (cutter->wanted_ns || cutter->ready.profile)
		return false;
	cutter->wanted_ns = due_ns;
	return true;
}

bool cutter_needs_preparing(struct cutter *cutter)
{
	LOCK_SCOPE(&cutter->lock);
	return cutter->wanted_ns && !cutter->prepared_ns;
}

void cutter_prepare(struct cutter *cutter, uint64_t earliest_batch_ns)
{
	LOCK_SCOPE(&cutter->lock);
	cutter->prepared_ns = MAX(cutter->wanted_ns, earliest_batch_ns);
}

bool cutter_is_due(struct cutter *cutter, uint64_t batch_ns)
{
	LOCK_SCOPE(&cutter->lock);
	return cutter->prepared_ns && batch_ns >= cutter->prepared_ns;
}

/* Slices meet exactly by the calendar too, unless the clock was set or the host slept. */
static uint64_t follow_calendar(uint64_t expected_unix_ns, uint64_t time_ns)
{
	uint64_t unix_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - time_ns);
	uint64_t drift_ns = MAX(unix_ns, expected_unix_ns) - MIN(unix_ns, expected_unix_ns);

	return drift_ns > MAX_CLOCK_DRIFT_NS ? unix_ns : expected_unix_ns;
}

void cutter_cut(struct cutter *cutter, struct profile *profile, const struct summary *run,
		uint64_t end_ns)
{
	struct summary part = { .quantity = run->quantity,
				.host = run->host,
				.event = run->event,
				.frequency_hz = run->frequency_hz,
				.period = run->period,
				.duration_ns = MAX(end_ns, cutter->start_ns + 1) - cutter->start_ns,
				.samples = account_since(&run->samples, &cutter->before) };

	/* The kernel's count includes samples on their way, which belong to the next slice. */
	part.samples.taken = part.samples.written + account_lost(&part.samples);
	description_set(profile, &part, cutter->start_unix_ns);
	profile_date_times(profile, cutter->start_ns);
	cutter->before = run->samples;
	cutter->start_ns += part.duration_ns;
	cutter->start_unix_ns =
		follow_calendar(cutter->start_unix_ns + part.duration_ns, cutter->start_ns);

	LOCK_SCOPE(&cutter->lock);
	cutter->ready = (struct slice){ profile, part.samples, MAX(cutter->wanted_ns, end_ns) };
	cutter->wanted_ns = cutter->prepared_ns = 0;
	eventfd_write(cutter->ready_fd, 1);
}

bool cutter_take(struct cutter *cutter, struct slice *out)
{
	eventfd_t count;

	LOCK_SCOPE(&cutter->lock);
	eventfd_read(cutter->ready_fd, &count);
	*out = cutter->ready;
	cutter->ready = (struct slice){ 0 };
	return out->profile != NULL;
}
