#include "cli/agent.h"

#include <errno.h>
#include <inttypes.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/log_queue.h"
#include "base/plural.h"
#include "base/quantity.h"
#include "cli/calls_log.h"
#include "cli/failure.h"
#include "cli/options/general.h"
#include "cli/options/outputs.h"
#include "cli/options/push.h"
#include "cli/options/sampling_mode.h"
#include "cli/options/server.h"
#include "cli/recording.h"
#include "cli/run_log.h"
#include "cli/signals.h"
#include "cli/withheld_advice.h"

#define DEFAULT_FREQUENCY_HZ 19
#define DEFAULT_INTERVAL_NS (60 * NS_PER_S)
#define DEFAULT_MAX_CPU_PERCENT 1
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define DEFAULT_FOLDER_FORMAT "pprof" /* which keeps the labels */
/* After a signal. A blocked write ends the agent within the 10 s that Docker gives it. */
#define LAST_WRITE_NS (4 * NS_PER_S)
#define SUMMARY_S 3
#define ANY_OTHER_STEP_S 20
#define SIGNAL_CHECK_NS (100 * NS_PER_MS)

struct run {
	struct general_settings general;
	struct recording recording;
	struct outputs outputs, summary_output;
	struct agent_options options;
	struct output_dir dir;
	struct push_settings pushing;
	struct server_options serving;

	VECTOR(struct destination_options) destinations;
	struct agent *agent;
	struct server *server;
	bool has_blocked_write;
};

static int set_interval(void *settings, const char *value, struct error *err)
{
	uint64_t *interval_ns = &((struct run *)settings)->options.interval_ns;
	int rc = quantity_parse_time(value, interval_ns, err);

	if (rc == 0 && *interval_ns < MIN_INTERVAL_NS)
		return error_usage(err, -ERANGE, "'%s' is too short; give 100ms or more", value);
	return rc;
}

static int set_output_dir(void *settings, const char *value, struct error *err)
{
	((struct run *)settings)->dir.path = value;
	return 0;
}

static int set_keep(void *settings, const char *value, struct error *err)
{
	uint64_t *keep_bytes = &((struct run *)settings)->dir.keep_bytes;
	int rc = quantity_parse_size(value, keep_bytes, err);

	if (rc == 0 && !*keep_bytes)
		return error_usage(err, -ERANGE, "give more than 0, or leave it out to keep all");
	return rc;
}

static int set_duration(void *settings, const char *value, struct error *err)
{
	return quantity_parse_time(value, &((struct run *)settings)->recording.duration_ns, err);
}

static int add_output(void *settings, const char *path, struct error *err)
{
	vector_push(&((struct run *)settings)->outputs.list, (struct output){ .path = path });
	return 0;
}

static int set_format(void *settings, const char *name, struct error *err)
{
	return format_by_name(name, &((struct run *)settings)->outputs.format, err);
}

static const struct option_spec interval_options[] = {
	{ 0, "interval", "TIME", "One profile each (default 60s)", .apply = set_interval },
	{ 'd', "duration", "TIME", "Stop after this long (default never)", .apply = set_duration },
	{ 0, "output-dir", "DIR", "Write time-stamped files here, and a link latest.EXT",
	  .apply = set_output_dir },
	{ 0, "keep", "SIZE", "Past this, remove the oldest of those files (default keep all)",
	  .apply = set_keep },
	{ 'o', "output", "FILE", "Replace FILE with each profile; repeatable; - is stdout",
	  .apply = add_output },
	{ 0, "format", "NAME",
	  "pprof (default in DIR), collapsed, html, svg, firefox, otlp, table or csv",
	  .apply = set_format },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Intervals and files", interval_options, 0 },
	{ NULL, outputs_summary_options, offsetof(struct run, summary_output) },
	{ "Pushes", push_option_specs, offsetof(struct run, pushing) },
	{ "HTTP server", server_option_specs, offsetof(struct run, serving) },
	{ "Sampling", sampling_mode_options, offsetof(struct run, recording.settings) },
	{ NULL, sampling_agent_event_options, offsetof(struct run, recording.settings) },
	{ NULL, sampling_kernel_options, offsetof(struct run, recording.settings) },
	{ "Filters (different kinds must all match)", sampling_filter_options,
	  offsetof(struct run, recording.settings) },
	{ "Stacks", sampling_stack_options, offsetof(struct run, recording.settings) },
	{ "General", general_options, offsetof(struct run, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof agent [OPTIONS]\n"
		"\n"
		"Profiles continuously, one profile an interval, until SIGTERM or Ctrl-C. Here\n"
		"the defaults are 19 Hz, --max-cpu 1 and --max-memory 128M, with 3M more for each\n"
		"CPU past 32 as far as its cgroup allows. Each long option can also be set in\n"
		"the environment, as in HOSTPROF_OUTPUT_DIR=/var/lib/hostprof.\n",
	.groups = groups,
	.closing = "Examples:\n"
		   "  sudo hostprof agent --output-dir /var/lib/hostprof --keep 1G\n"
		   "  sudo hostprof agent --push pyroscope=http://pyroscope:4040\n"
		   "\n"
		   "Exit status: 0 done, 1 failed, 2 wrong usage, 3 this host cannot profile.\n",
};

static int parse(struct run *run, char *const *words, struct error *err)
{
	struct operands rest;
	int rc = option_parse_with_environment(groups, words, run, &rest, err);

	if (rc < 0)
		return rc;
	if (rest.words[0])
		return error_usage(
			err, -EINVAL,
			"unexpected '%s'; the agent runs no command: use record for that, or see --help",
			rest.words[0]);
	return sampling_settings_check(&run->recording.settings, err);
}

/* Pushes and profiles on demand. */
static bool uses_network(const struct run *run)
{
	return run->pushing.options.target_count || run->serving.listens;
}

static int check_destinations(const struct run *run, struct error *err)
{
	if (run->dir.keep_bytes && !run->dir.path)
		return error_usage(err, -EINVAL, "--keep bounds --output-dir; give that too");
	if (run->dir.path && run->outputs.format && !run->outputs.format->endings[0])
		return error_usage(
			err, -EINVAL,
			"--format %s is for a screen, and not for --output-dir; use table",
			run->outputs.format->name);
	if (!run->dir.path && !run->outputs.list.count && !uses_network(run))
		return error_usage(
			err, -EINVAL,
			"the profiles have nowhere to go; give --output-dir DIR, --push KIND=URL or --listen ADDR:PORT");
	return 0;
}

static int prepare_folder(struct run *run, struct error *err)
{
	struct output_dir *dir = &run->dir;

	dir->format = run->outputs.format;

	int rc = dir->format ? 0 : format_by_name(DEFAULT_FOLDER_FORMAT, &dir->format, err);
	if (rc < 0)
		return rc;
	vector_push(&run->destinations,
		    (struct destination_options){ .path = dir->path,
						  .format = dir->format,
						  .is_folder = true,
						  .keep_bytes = dir->keep_bytes });
	return output_dir_prepare(dir, err);
}

static int prepare_files(struct run *run, struct error *err)
{
	int rc = run->outputs.list.count ? outputs_open(&run->outputs, err) : 0;

	if (rc == 0 && run->dir.path)
		rc = prepare_folder(run, err);
	if (rc < 0)
		return rc;
	vector_for_each(output, &run->outputs.list)
		vector_push(&run->destinations,
			    (struct destination_options){ .path = output->path,
							  .format = output->format });
	run->options.destinations = run->destinations.items;
	run->options.destination_count = run->destinations.count;
	if (!run->summary_output.summary_path)
		return 0;

	struct output summary = { .path = run->summary_output.summary_path };
	rc = output_file_open_private(summary.path, &summary.file, err);
	vector_push(&run->summary_output.list, summary);
	return rc;
}

static void adjust_options(struct run *run)
{
	struct recorder_options *options = &run->recording.options;

	run->options.mode = sampling_mode_name(options->capture.mode);
	options->hides_exits = !log_is_verbose();
	options->labels = options->detail.addresses = uses_network(run);
	for (size_t i = 0; i < run->pushing.options.target_count; i++)
		options->capture.wants_times |=
			run->pushing.options.targets[i].dialect->sends_times;
	vector_for_each(destination, &run->destinations)
		recording_cater_for(&run->recording, destination->format);

	/* A client may ask for any format, and this one needs the most. */
	const struct format *otlp;
	if (run->serving.listens && format_by_name("otlp", &otlp, NULL) == 0)
		recording_cater_for(&run->recording, otlp);
}

static int start_server(struct run *run, struct error *err)
{
	struct server_sources sources = {
		agent_status_board(run->agent), agent_windows(run->agent), run->options.pusher,
		run->dir.path && run->dir.format->is_readable ? run->dir.path : NULL,
		recorder_quota_watch(run->recording.recorder)
	};

	return run->serving.listens ? server_start(&run->serving, sources, &run->server, err) : 0;
}

static int start_pusher(struct run *run, struct error *err)
{
	struct push_options *options = &run->pushing.options;

	options->grouping = run->recording.settings.recorder.grouping;
	return options->target_count ? pusher_new(options, &run->options.pusher, err) : 0;
}

static int prepare(struct run *run, struct error *err)
{
	struct capture_options *given = &run->recording.settings.recorder.capture;

	recorder_prepare_process(&run->recording.settings.recorder);

	int rc = check_destinations(run, err);
	if (rc == 0)
		rc = server_options_check(&run->serving, err);
	if (rc == 0)
		rc = push_settings_check(&run->pushing, err);
	if (rc == 0)
		rc = recording_watch_targets(&run->recording, err);
	if (rc == 0)
		rc = prepare_files(run, err);
	if (rc == 0)
		rc = start_pusher(run, err);
	if (rc < 0)
		return rc;

	if (!given->frequency_hz && !given->period)
		given->frequency_hz = DEFAULT_FREQUENCY_HZ;
	rc = recording_prepare(&run->recording, err);
	if (rc < 0)
		return rc;
	rc = log_queue_start();
	if (rc < 0)
		return error_sys(err, rc, "start a thread");

	adjust_options(run);
	rc = recorder_new(&run->recording.options, &run->recording.recorder, err);
	if (rc == 0)
		rc = agent_new(&run->options, run->recording.recorder, &run->agent, err);
	if (rc == 0)
		rc = start_server(run, err);
	return rc;
}

static void log_start(const struct run *run)
{
	const struct recorder *recorder = run->recording.recorder;
	AUTO(free)
	char *what =
		run_log_describe(&run->recording.options.capture, recorder_event_name(recorder),
				 recorder_frequency_hz(recorder));

	log_info("sampling %s, one profile every %g s", what,
		 (double)run->options.interval_ns / NS_PER_S);
}

static void log_end(struct run *run)
{
	struct agent_status status = status_board_read(agent_status_board(run->agent));
	const struct summary *summary = recorder_summary(run->recording.recorder);

	calls_log_doubts(summary);
	if (!status.samples.taken)
		calls_log_none_fired(summary);
	log_info("%s: %" PRIu64 " sample%s in %" PRIu64 " interval%s, %" PRIu64
		 " complete, %" PRIu64 " lost; %" PRIu64 " failed write%s",
		 status.event, status.samples.written, plural(status.samples.written),
		 status.intervals, plural(status.intervals), status.samples.complete,
		 account_lost(&status.samples), status.writes.failed, plural(status.writes.failed));
}

static bool has_work(struct run *run, uint64_t end_ns)
{
	bool only_pipes = run->outputs.list.count && !run->dir.path && !uses_network(run);

	return clock_now_ns() < end_ns && !recording_targets_have_ended(&run->recording) &&
	       !(only_pipes && outputs_are_abandoned(&run->outputs));
}

/* Without a signal, a slow reader gets all the time that it needs. */
static bool await_writes(struct agent *agent)
{
	while (!signals_stop_has_come()) {
		if (agent_await_writes(agent, clock_now_ns() + SIGNAL_CHECK_NS))
			return true;
	}
	return agent_await_writes(agent, clock_now_ns() + LAST_WRITE_NS);
}

static int finish(struct run *run)
{
	struct error err;

	signals_end_within(ANY_OTHER_STEP_S);

	int rc = agent_stop(run->agent, &err);

	run->has_blocked_write = !await_writes(run->agent);

	bool written = agent_conclude(run->agent);

	withheld_advice_give(recorder_summary(run->recording.recorder));
	log_end(run);
	if (rc < 0)
		failure_report(&err);
	signals_end_within(SUMMARY_S);
	written &= outputs_write(&run->summary_output, NULL,
				 recorder_summary(run->recording.recorder));
	signals_end_within(ANY_OTHER_STEP_S);
	return rc < 0 || !written ? ERROR_FAILED : EXIT_SUCCESS;
}

static int run_agent(struct run *run, char *const *words)
{
	struct error err;

	if (parse(run, words, &err) < 0)
		return failure_report(&err);
	if (run->general.wants_help || run->general.wants_version)
		return general_options_answer(&run->general, &help, &err) < 0 ? failure_report(&err)
									      : 0;
	if (prepare(run, &err) < 0 || agent_start(run->agent, &err) < 0)
		return failure_report(&err);
	log_start(run);

	uint64_t end_ns = recording_end_ns(&run->recording);
	while (has_work(run, end_ns) && agent_step(run->agent, run->recording.stop_fd, end_ns))
		continue;
	return finish(run);
}

int agent_main(char *const *words)
{
	struct run run = { .recording.stop_fd = -1,
			   .options.interval_ns = DEFAULT_INTERVAL_NS,
			   .recording.settings.recorder = { .has_default_max_memory = true,
							    .max_cpu_percent =
								    DEFAULT_MAX_CPU_PERCENT } };
	int status = run_agent(&run, words);

	if (run.server)
		server_free(run.server);
	pusher_free(run.options.pusher);
	log_queue_flush();
	/* exit() would flush that write's stream, and block too. */
	if (run.has_blocked_write)
		_exit(status);
	outputs_done(&run.outputs);
	outputs_done(&run.summary_output);
	if (run.agent)
		agent_free(run.agent);
	recording_done(&run.recording);
	vector_done(&run.destinations);
	vector_done(&run.pushing.header_files);
	return status;
}
