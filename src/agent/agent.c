#include "agent/agent.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "agent/log_backoff.h"
#include "base/log.h"
#include "base/plural.h"

#define TICK_NS NS_PER_S
/* Well within the 10 s that Docker gives between SIGTERM and SIGKILL. */
#define LAST_PUSH_NS (4 * NS_PER_S)
/* Encoding takes memory, so a healthy write ends before the next begins. */
#define WRITE_TURNS_NS NS_PER_S
#define NOTABLE_LOSS 0.01

struct agent {
	struct agent_options options;
	struct recorder *recorder;
	struct windows *windows;
	int wake_fd;
	VECTOR(struct destination *) destinations;

	struct slice interval; /* so far */
	uint64_t cut_in_sums; /* samples that lost their stacks as slices were added up */
	uint64_t interval_end_ns;

	struct agent_status status;
	struct status_board board;
	struct log_backoff of_losses, of_cuts;
};

int agent_new(const struct agent_options *options, struct recorder *recorder, struct agent **out,
	      struct error *err)
{
	int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (wake_fd < 0)
		return error_sys(err, -errno, "prepare the agent");

	AUTO(agent_free) struct agent *agent = xmalloc(sizeof(*agent));
	*agent = (struct agent){ .options = *options,
				 .recorder = recorder,
				 .windows = windows_new(wake_fd, PROFILE_DEFAULT_MAX_BYTES),
				 .wake_fd = wake_fd,
				 .board = STATUS_BOARD_INIT };
	for (size_t i = 0; i < options->destination_count; i++) {
		struct destination *destination = NULL;
		int rc = destination_new(&options->destinations[i], &destination, err);

		if (rc < 0)
			return rc;
		vector_push(&agent->destinations, destination);
	}
	*out = TAKE(agent);
	return 0;
}

void agent_free(struct agent *agent)
{
	vector_for_each(destination, &agent->destinations)
		destination_free(*destination);
	vector_done(&agent->destinations);
	windows_free(agent->windows);
	slice_done(&agent->interval);
	close(agent->wake_fd);
	free(agent);
}

struct windows *agent_windows(struct agent *agent)
{
	return agent->windows;
}

struct status_board *agent_status_board(struct agent *agent)
{
	return &agent->board;
}

static struct account account_so_far(struct agent *agent)
{
	struct account account = recorder_account(agent->recorder);

	account.truncated[TRUNCATION_MEMORY_LIMIT] += agent->cut_in_sums;
	account.complete -= MIN(agent->cut_in_sums, account.complete);
	/* Prometheus takes a counter that falls for a restart. */
	account.complete = MAX(account.complete, agent->status.samples.complete);
	return account;
}

static void post_status(struct agent *agent)
{
	struct agent_status *status = &agent->status;
	struct recorder_state state = recorder_state(agent->recorder);

	status->samples = account_so_far(agent);
	status->writes = (struct write_stats){ 0 };
	vector_for_each(destination, &agent->destinations)
		destination_report(*destination, &status->writes);
	status->mode = agent->options.mode;
	status->event = recorder_event_name(agent->recorder);
	status->frequency_hz = (double)recorder_frequency_hz(agent->recorder) / state.sample_weight;
	status->sample_weight = state.sample_weight;
	status->cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	status->memory_bytes = state.memory_bytes;
	status->peak_memory_bytes = state.peak_memory_bytes;
	status->progress_ns = state.progress_ns;
	status_board_post(&agent->board, status);
}

int agent_start(struct agent *agent, struct error *err)
{
	int rc = recorder_start(agent->recorder, err);

	if (rc < 0)
		return rc;
	agent->status.start_unix_ns = clock_read_ns(CLOCK_REALTIME);
	agent->interval_end_ns = clock_now_ns() + agent->options.interval_ns;
	post_status(agent);
	return 0;
}

static void log_interval(struct agent *agent, const struct slice *interval)
{
	static const char *const remedies[] = {
#define X(name, key, advice) "(" key "): " advice,
		FOR_EACH_LOSS(X)
#undef X
	};
	const struct account *account = &interval->account;

	log_verbose(
		"interval of %.1f s: %" PRIu64 " sample%s, %" PRIu64 " complete, %" PRIu64 " lost",
		(double)profile_info(interval->profile)->duration_ns / NS_PER_S, account->written,
		plural(account->written), account->complete, account_lost(account));
	for (size_t i = 0; i < LOSS_COUNT; i++) {
		double share = (double)account->lost[i] / (double)MAX(account->taken, 1);

		if (share >= NOTABLE_LOSS && log_backoff_is_due(&agent->of_losses, clock_now_ns()))
			log_warning("%.1f%% of an interval's samples were lost %s", 100 * share,
				    remedies[i]);
	}
	if (account->truncated[TRUNCATION_MEMORY_LIMIT] &&
	    log_backoff_is_due(&agent->of_cuts, clock_now_ns()))
		log_warning(
			"%" PRIu64 " of an interval's %" PRIu64
			" samples lost their stacks (memory_limit): raise --max-memory, or shorten --interval",
			account->truncated[TRUNCATION_MEMORY_LIMIT], account->written);
}

static void end_interval(struct agent *agent, bool is_last)
{
	AUTO(shared_slice_release) struct shared_slice *ended = shared_slice_new(agent->interval);
	uint64_t turns_end_ns = clock_now_ns() + WRITE_TURNS_NS;

	agent->interval = (struct slice){ 0 };
	log_interval(agent, &ended->slice);
	vector_for_each(destination, &agent->destinations) {
		if (destination_submit(*destination, ended, is_last))
			destination_wait(*destination, turns_end_ns);
	}
	if (agent->options.pusher)
		pusher_submit(agent->options.pusher, ended->slice.profile);
	agent->status.intervals++;
}

/* Takes the slice. */
static void add_slice(struct agent *agent, struct slice *slice)
{
	windows_add(agent->windows, &agent->interval, slice);
	if (agent->interval.profile) {
		uint64_t complete = agent->interval.account.complete + slice->account.complete;

		slice_append(&agent->interval, slice, PROFILE_DEFAULT_MAX_BYTES);
		agent->cut_in_sums += complete - agent->interval.account.complete;
		slice_done(slice);
	} else {
		agent->interval = *slice;
	}
}

static void take_slice(struct agent *agent)
{
	uint64_t interval_ns = agent->options.interval_ns;
	struct slice slice;

	if (!recorder_take_slice(agent->recorder, &slice))
		return;
	add_slice(agent, &slice);
	if (agent->interval.cut_ns < agent->interval_end_ns)
		return;

	/* After a hold-up, one long interval stands for those that were missed. */
	uint64_t late_ns = agent->interval.cut_ns - agent->interval_end_ns;
	agent->interval_end_ns += (late_ns + interval_ns / 2) / interval_ns * interval_ns;
	agent->interval_end_ns += interval_ns;
	end_interval(agent, false);
}

bool agent_step(struct agent *agent, int stop_fd, uint64_t until_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t cut_ns = MIN(agent->interval_end_ns, windows_next_cut_ns(agent->windows));
	struct pollfd fds[] = {
		{ .fd = stop_fd, .events = POLLIN },
		{ .fd = recorder_failure_fd(agent->recorder), .events = POLLIN },
		{ .fd = recorder_slice_fd(agent->recorder), .events = POLLIN },
		{ .fd = agent->wake_fd, .events = POLLIN },
	};
	eventfd_t wakes;

	if (now_ns >= cut_ns)
		recorder_request_cut(agent->recorder, cut_ns);
	else
		until_ns = MIN(until_ns, cut_ns);

	struct timespec timeout = clock_timespec(MIN(MAX(until_ns, now_ns) - now_ns, TICK_NS));
	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
	if (fds[0].revents || fds[1].revents)
		return false;
	if (fds[2].revents)
		take_slice(agent);
	if (fds[3].revents)
		eventfd_read(agent->wake_fd, &wakes);
	post_status(agent);
	return true;
}

int agent_stop(struct agent *agent, struct error *err)
{
	struct slice slice;
	int rc = recorder_stop(agent->recorder, err);

	if (recorder_take_slice(agent->recorder, &slice))
		add_slice(agent, &slice);
	slice = recorder_last_slice(agent->recorder);
	add_slice(agent, &slice);
	windows_close(agent->windows);
	end_interval(agent, true);
	post_status(agent);
	if (agent->options.pusher)
		pusher_finish(agent->options.pusher, clock_now_ns() + LAST_PUSH_NS);
	return rc;
}

bool agent_await_writes(struct agent *agent, uint64_t deadline_ns)
{
	bool have_ended = true;

	vector_for_each(destination, &agent->destinations)
		have_ended &= destination_wait(*destination, deadline_ns);
	post_status(agent);
	return have_ended;
}

bool agent_conclude(struct agent *agent)
{
	bool wrote_all = true;

	vector_for_each(destination, &agent->destinations)
		wrote_all &= destination_conclude(*destination);
	post_status(agent);
	return wrote_all;
}
