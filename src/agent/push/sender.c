#include "agent/push/sender.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <zlib.h>

#include "agent/push/pace.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/threads/thread.h"
#include "base/threads/watermark.h"
#include "net/url.h"

#define REMINDER_NS (600 * NS_PER_S)
#define DEFAULT_TIMEOUT_NS (15 * NS_PER_S)
#define LAST_WRITES_NS NS_PER_S
#define DEFAULT_DISK_BYTES (256 * MIB)
#define MEMORY_BYTES (8 * MIB)
#define MAX_BYTES_UNDER_WAY (2 * MIB)

/* The client blocks, so each has a thread. */
struct request {
	struct push_sender *sender;
	pthread_t thread;
	uint64_t round;
	bool is_last_chance;
	struct spool_loan loan;
	struct push_outcome outcome;
	atomic_bool has_ended;
};

struct push_sender {
	struct push_endpoint endpoint;
	char *shown, *folder;
	struct spool *spool;
	int wake_fd;
	pthread_t thread;
	bool has_thread;
	struct watermark ended;
	atomic_uint_fast64_t end_ns; /* 0 until it is hurried */
	atomic_bool cancel;
	uint64_t logged_drops[PUSH_DROP_COUNT];

	/* Its thread's alone. */
	struct push_pace pace;
	VECTOR(struct request *) requests;
	size_t bytes_under_way;
	bool is_hurried, has_given_up;
	struct push_outcome last_warning;
	uint64_t remind_at_ns;

	pthread_mutex_t lock;
	struct push_stats stats;
};

/* A failure that goes on is not logged each time. */
static void warn(struct push_sender *sender, const struct push_outcome *outcome, const char *result)
{
	const struct push_outcome *last = &sender->last_warning;
	bool is_known = outcome->verdict == last->verdict && outcome->status == last->status &&
			(outcome->status || strcmp(outcome->why.text, last->why.text) == 0);

	if (is_known && clock_now_ns() < sender->remind_at_ns)
		return;
	sender->last_warning = *outcome;
	sender->remind_at_ns = clock_now_ns() + REMINDER_NS;
	log_warning("push to %s: %s; %s", sender->shown, outcome->why.text, result);
}

static void count_outcome(struct push_sender *sender, const struct request *request)
{
	enum push_verdict verdict = request->outcome.verdict;
	struct push_stats *stats = &sender->stats;

	LOCK_SCOPE(&sender->lock);
	stats->failed_requests += verdict != PUSH_TAKEN;
	stats->dropped_parts[PUSH_DROP_EXPIRED] += verdict == PUSH_EXPIRED;
	stats->dropped_parts[PUSH_DROP_REJECTED] += verdict == PUSH_REJECTED;
	if (verdict != PUSH_TAKEN)
		return;
	stats->sent_parts++;
	stats->sent_bytes += request->loan.part.body.left;
	stats->last_success_unix_ns = clock_read_ns(CLOCK_REALTIME);
}

static void adjust_pace(struct push_sender *sender, struct request *request)
{
	struct push_outcome *outcome = &request->outcome;

	if (outcome->verdict == PUSH_TRY_AGAIN) {
		if (!push_pace_failed(&sender->pace, request->round, outcome,
				      &request->loan.history, clock_now_ns()))
			outcome->verdict = PUSH_REJECTED;
		sender->has_given_up |= request->is_last_chance && sender->pace.pauses_all;
		return;
	}
	if (outcome->verdict == PUSH_TAKEN && sender->pace.pause_ns) {
		log_info("push to %s works again", sender->shown);
		sender->remind_at_ns = 0;
	}
	push_pace_answered(&sender->pace, outcome->verdict == PUSH_TAKEN);
}

/* Frees the request. */
static void settle(struct push_sender *sender, struct request *request)
{
	const struct push_outcome *outcome = &request->outcome;

	adjust_pace(sender, request);
	count_outcome(sender, request);
	if (outcome->verdict == PUSH_REJECTED)
		warn(sender, outcome, "that part is dropped");
	if (outcome->verdict == PUSH_TRY_AGAIN && !sender->cancel)
		warn(sender, outcome, "it will be tried again");
	sender->bytes_under_way -= request->loan.part.body.left;
	if (outcome->verdict == PUSH_TRY_AGAIN)
		spool_put_back(sender->spool, &request->loan);
	else
		spool_remove(sender->spool, &request->loan);
	free(request);
}

static void settle_ended(struct push_sender *sender)
{
	size_t kept = 0;

	vector_for_each(request, &sender->requests) {
		if (!(*request)->has_ended) {
			sender->requests.items[kept++] = *request;
			continue;
		}
		pthread_join((*request)->thread, NULL);
		settle(sender, *request);
	}
	sender->requests.count = kept;
}

static void *run_request(void *argument)
{
	struct request *request = argument;
	struct push_sender *sender = request->sender;

	push_request_send(&sender->endpoint, request->loan.part, &sender->cancel,
			  &request->outcome);
	request->has_ended = true;
	eventfd_write(sender->wake_fd, 1);
	return NULL;
}

static void begin_request(struct push_sender *sender, struct spool_loan loan)
{
	struct request *request = xmalloc(sizeof(*request));

	*request = (struct request){ .sender = sender,
				     .round = sender->pace.round,
				     .is_last_chance = sender->is_hurried,
				     .loan = loan };
	sender->bytes_under_way += loan.part.body.left;

	int rc = thread_start(&request->thread, "hostprof-post", run_request, request);
	if (rc == 0) {
		vector_push(&sender->requests, request);
		return;
	}
	request->outcome.verdict = PUSH_TRY_AGAIN;
	error_sys(&request->outcome.why, rc, "cannot start a thread");
	settle(sender, request);
}

/* Returns whether a part is being read. Gives the time at which one more could begin, or never. */
static bool begin_due_requests(struct push_sender *sender, uint64_t *due_ns)
{
	const struct push_pace *pace = &sender->pace;

	*due_ns = UINT64_MAX;
	while (sender->requests.count < pace->window && !sender->has_given_up && !sender->cancel &&
	       sender->bytes_under_way < MAX_BYTES_UNDER_WAY) {
		struct spool_loan loan;

		*due_ns = MAX(pace->pauses_all ? pace->retry_at_ns : 0, pace->barred_until_ns);
		if (clock_now_ns() < *due_ns)
			break;

		bool only_new = clock_now_ns() < pace->retry_at_ns;
		int rc = spool_borrow(sender->spool, only_new, &loan, due_ns);
		if (rc < 0) {
			*due_ns = only_new ? pace->retry_at_ns : *due_ns;
			return rc == -EINPROGRESS;
		}
		begin_request(sender, loan);
		*due_ns = UINT64_MAX;
	}
	return false;
}

static void wait_for_news(const struct push_sender *sender, uint64_t until_ns)
{
	struct timespec timeout = clock_timespec(until_ns - MIN(until_ns, clock_now_ns()));
	struct pollfd news = { .fd = sender->wake_fd, .events = POLLIN };
	eventfd_t count;

	ppoll(&news, 1, until_ns == UINT64_MAX ? NULL : &timeout, NULL);
	eventfd_read(sender->wake_fd, &count);
}

static void *run(void *argument)
{
	struct push_sender *sender = argument;

	for (;;) {
		uint64_t due_ns;

		settle_ended(sender);
		if (sender->end_ns && !sender->is_hurried) {
			sender->is_hurried = true;
			sender->pace.retry_at_ns = 0;
		}

		bool is_reading = begin_due_requests(sender, &due_ns);
		if (sender->is_hurried && !sender->requests.count && !is_reading &&
		    due_ns >= sender->end_ns)
			break;
		wait_for_news(sender, due_ns);
	}
	watermark_raise(&sender->ended, 1);
	return NULL;
}

static int aim(struct push_sender *sender, const struct push_options *options,
	       const struct push_target *target, struct error *err)
{
	const struct push_dialect *dialect = target->dialect;
	size_t len = strlen(target->url);
	AUTO(url_free) struct url *url = NULL;

	while (len && target->url[len - 1] == '/')
		len--;

	AUTO(free) char *base = xstrndup(target->url, len);
	int rc = url_parse(base, &url, err);
	if (rc < 0)
		return rc;
	sender->endpoint = (struct push_endpoint){
		.dialect = dialect,
		.url = xasprintf("%s%s", base, dialect->path),
		.has_password = url->credentials != NULL,
		.header_file = target->header_file,
		.ca_file = options->ca_file,
		.timeout_ns = options->timeout_ns ? options->timeout_ns : DEFAULT_TIMEOUT_NS,
	};
	sender->shown = xstrdup(url->shown);
	sender->folder = xasprintf("%s-%08lx", dialect->name,
				   crc32_z(0, (const uint8_t *)url->shown, strlen(url->shown)));
	sender->stats = (struct push_stats){ .protocol = dialect->name, .url = sender->shown };
	return 0;
}

static int open_spool(struct push_sender *sender, const struct push_options *options,
		      struct error *err)
{
	uint64_t disk_bytes = options->spool_bytes ? options->spool_bytes : DEFAULT_DISK_BYTES;
	const char *parent = push_spool_dir(options);
	AUTO(free) char *path = parent ? xasprintf("%s/%s", parent, sender->folder) : NULL;
	struct spool_options spool = { .path = path,
				       .is_chosen = options->spool_dir != NULL,
				       .disk_bytes = disk_bytes / options->target_count,
				       .memory_bytes = MEMORY_BYTES / options->target_count,
				       .wake_fd = sender->wake_fd };
	int rc = spool_open(&spool, &sender->spool, err);

	return rc < 0 ? error_wrap(err, rc, "--spool-dir") : 0;
}

int push_sender_new(const struct push_options *options, const struct push_target *target,
		    struct push_sender **out, struct error *err)
{
	AUTO(push_sender_free) struct push_sender *sender = xmalloc(sizeof(*sender));

	*sender = (struct push_sender){ .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					.pace = PUSH_PACE_INIT,
					.lock = PTHREAD_MUTEX_INITIALIZER };
	watermark_init(&sender->ended);
	if (sender->wake_fd < 0)
		return error_sys(err, -errno, "prepare the pushes");

	int rc = aim(sender, options, target, err);
	if (rc == 0)
		rc = open_spool(sender, options, err);
	if (rc < 0)
		return rc;
	rc = thread_start(&sender->thread, "hostprof-push", run, sender);
	if (rc < 0)
		return error_sys(err, rc, "cannot start a thread");
	sender->has_thread = true;
	*out = TAKE(sender);
	return 0;
}

void push_sender_free(struct push_sender *sender)
{
	if (!sender)
		return;
	if (sender->has_thread) {
		push_sender_hurry(sender, clock_now_ns());
		push_sender_stop(sender);
	}
	spool_free(sender->spool);
	auto_close(&sender->wake_fd);
	vector_done(&sender->requests);
	watermark_done(&sender->ended);
	pthread_mutex_destroy(&sender->lock);
	free(sender->endpoint.url);
	free(sender->shown);
	free(sender->folder);
	free(sender);
}

const char *push_sender_folder(const struct push_sender *sender)
{
	return sender->folder;
}

bool push_sender_has_folder(const struct push_sender *sender)
{
	return spool_stats(sender->spool).has_folder;
}

void push_sender_add(struct push_sender *sender, struct spooled_part part, uint64_t deadline_ns)
{
	spool_add(sender->spool, part, deadline_ns);
}

struct push_stats push_sender_stats(struct push_sender *sender)
{
	struct spool_stats spool = spool_stats(sender->spool);

	LOCK_SCOPE(&sender->lock);
	struct push_stats stats = sender->stats;

	stats.waiting_parts = spool.parts;
	stats.waiting_bytes = spool.bytes;
	stats.spool_write_failures = spool.write_failures;
	stats.dropped_parts[PUSH_DROP_SPOOL_FULL] = spool.evicted;
	stats.dropped_parts[PUSH_DROP_DAMAGED] = spool.damaged;
	return stats;
}

void push_sender_log_drops(struct push_sender *sender)
{
	static const char *const reasons[] = {
#define X(id, name, why) why,
		FOR_EACH_PUSH_DROP(X)
#undef X
	};
	struct push_stats stats = push_sender_stats(sender);

	for (size_t i = 0; i < PUSH_DROP_COUNT; i++) {
		if (stats.dropped_parts[i] <= sender->logged_drops[i])
			continue;
		log_warning("push to %s: parts were dropped, %" PRIu64 " so far: %s", sender->shown,
			    stats.dropped_parts[i], reasons[i]);
		sender->logged_drops[i] = stats.dropped_parts[i];
	}
}

void push_sender_hurry(struct push_sender *sender, uint64_t end_ns)
{
	sender->end_ns = end_ns;
	eventfd_write(sender->wake_fd, 1);
}

static void end_thread(struct push_sender *sender)
{
	uint64_t end_ns = sender->end_ns;

	sender->has_thread = false;
	if (!watermark_await(&sender->ended, 1, end_ns - MIN(end_ns, clock_now_ns()))) {
		sender->cancel = true;
		eventfd_write(sender->wake_fd, 1);
	}
	pthread_join(sender->thread, NULL);
}

void push_sender_stop(struct push_sender *sender)
{
	end_thread(sender);
	spool_flush(sender->spool, sender->end_ns + LAST_WRITES_NS);

	struct spool_stats left = spool_stats(sender->spool);

	pthread_mutex_lock(&sender->lock);
	sender->stats.dropped_parts[PUSH_DROP_SHUTDOWN] = left.parts_in_memory;
	pthread_mutex_unlock(&sender->lock);

	push_sender_log_drops(sender);
	if (sender->stats.sent_parts || left.parts)
		log_info("push to %s: parts sent: %" PRIu64 ", left in the spool: %" PRIu64,
			 sender->shown, sender->stats.sent_parts,
			 left.parts - left.parts_in_memory);
}
