#include "cli/record.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/child.h"
#include "cli/failure.h"
#include "cli/jmaps.h"
#include "cli/options/general.h"
#include "cli/options/outputs.h"
#include "cli/recording.h"
#include "cli/run_log.h"
#include "cli/signals.h"

#define TICK_NS (200 * NS_PER_MS)
/* Ctrl-C reaches the command too, and it may need a moment to end. */
#define COMMAND_GRACE_NS NS_PER_S

enum ending {
	ENDED_AS_PLANNED,
	ENDED_BY_SIGNAL,
	ENDED_BY_FAILURE,
	ENDED_UNREAD,
};

struct run {
	struct general_settings general;
	struct recording recording;
	struct outputs outputs;
	char *const *command; /* or NULL */

	struct task_watch command_watch;
	struct child child;
};

static int set_duration(void *duration_ns, const char *value, struct error *err)
{
	return quantity_parse_time(value, duration_ns, err);
}

static const struct option_spec duration_options[] = {
	{ 'd', "duration", "TIME", "Stop after 10 (seconds), 500ms, 1.5s, 2m, 1h...",
	  .apply = set_duration },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Sampling", duration_options, offsetof(struct run, recording.duration_ns) },
	{ NULL, sampling_record_mode_options, offsetof(struct run, recording.settings) },
	{ NULL, sampling_event_options, offsetof(struct run, recording.settings) },
	{ NULL, sampling_kernel_options, offsetof(struct run, recording.settings) },
	{ "Filters (different kinds must all match)", sampling_filter_options,
	  offsetof(struct run, recording.settings) },
	{ "Stacks", sampling_stack_options, offsetof(struct run, recording.settings) },
	{ "Output", outputs_profile_options, offsetof(struct run, outputs) },
	{ NULL, outputs_summary_options, offsetof(struct run, outputs) },
	{ "General", general_options, offsetof(struct run, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof [record] [OPTIONS] [-- COMMAND...]\n"
		"       hostprof check [OPTIONS]\n"
		"       hostprof report [OPTIONS] [FILE...]\n"
		"       hostprof diff [OPTIONS] BEFORE AFTER\n"
		"       hostprof top [OPTIONS]\n"
		"       hostprof agent [OPTIONS]\n"
		"       hostprof jmaps [OPTIONS] [PID...]\n"
		"       hostprof fdtransfer [OPTIONS]\n"
		"\n"
		"Commands, each with its own --help:\n"
		"  record      Profile the host, chosen processes, or a command (the default)\n"
		"  check       Say what works on this host, and how to fix the rest\n"
		"  report      Merge, filter and convert profiles\n"
		"  diff        Compare two profiles\n"
		"  top         Show the hottest processes and functions, live\n"
		"  agent       Profile continuously, to files, to a server or on demand\n"
		"  jmaps       " JMAPS_PURPOSE "\n"
		"  fdtransfer  Serve perf events to an unprivileged async-profiler\n"
		"\n"
		"record shows where CPU time goes, as kernel and user stacks: of the whole host,\n"
		"of chosen processes, or of a command. It runs until -d has passed, what it\n"
		"profiles has ended, or Ctrl-C is pressed, and then writes the profile: on a\n"
		"terminal as an overview, and otherwise as collapsed stacks.\n",
	.groups = groups,
	.closing = "Examples:\n"
		   "  sudo hostprof -d 10 > host.folded\n"
		   "  sudo hostprof -p 1234 --group-by thread -o threads.folded\n"
		   "  sudo hostprof -p 1234 --mode wall -d 10 -o waits.html\n"
		   "  sudo hostprof -p 1234 --mode heap -d 60 -o leaks.html\n"
		   "  sudo hostprof -F 999 -o build.folded -- make -j8\n"
		   "\n"
		   "Exit status: 0 done, 1 failed, 2 wrong usage, 3 this host cannot profile.\n"
		   "With a COMMAND, a written profile yields the command's status.\n",
};

static int parse(struct run *run, char *const *words, struct error *err)
{
	struct operands rest;
	int rc = option_parse(groups, words, run, &rest, err);

	if (rc < 0)
		return rc;
	if (rest.after_dashes && !rest.words[0])
		return error_usage(err, -EINVAL, "a command must follow --");
	if (!rest.after_dashes && rest.words[0])
		return error_usage(
			err, -EINVAL,
			"unexpected '%s'; put -- before a command to profile, or see --help",
			rest.words[0]);
	run->command = rest.after_dashes ? rest.words : NULL;
	run->recording.settings.recorder.command = run->command ? run->command[0] : NULL;
	return sampling_settings_check(&run->recording.settings, err);
}

static int fork_command(struct run *run, struct error *err)
{
	int rc = child_fork(&run->child, run->command, outputs_use_stdout(&run->outputs), err);

	if (rc < 0)
		return rc;
	vector_push(&run->recording.settings.pids, run->child.pid);
	return task_watch_add_process(&run->command_watch, run->child.pid, err);
}

static int prepare(struct run *run, struct error *err)
{
	int rc = recording_watch_targets(&run->recording, err);
	if (rc < 0)
		return rc;
	rc = outputs_open_for_person(&run->outputs, err);
	if (rc == 0 && run->recording.settings.recorder.capture.mode == MODE_HEAP)
		rc = outputs_check_counted(&run->outputs, column_of(QUANTITY_HEAP), err);
	if (rc < 0)
		return rc;
	rc = run->command ? fork_command(run, err) : 0;
	if (rc < 0)
		return rc;

	recorder_prepare_process(&run->recording.settings.recorder);
	rc = recording_prepare(&run->recording, err);
	if (rc < 0)
		return rc;

	vector_for_each(output, &run->outputs.list) {
		if (output->format)
			recording_cater_for(&run->recording, output->format);
	}
	return recorder_new(&run->recording.options, &run->recording.recorder, err);
}

static int start(struct run *run, struct error *err)
{
	const struct recording *recording = &run->recording;
	int rc = recorder_start(recording->recorder, err);

	if (rc < 0)
		return rc;
	run_log_start(&recording->options.capture, recorder_event_name(recording->recorder),
		      recorder_frequency_hz(recording->recorder), recording->duration_ns,
		      run->child.name);
	return run->command ? child_release(&run->child, err) : 0;
}

static bool targets_have_ended(struct run *run)
{
	return task_watch_all_ended(&run->command_watch) ||
	       recording_targets_have_ended(&run->recording);
}

static enum ending wait_for_end(struct run *run)
{
	const struct recording *recording = &run->recording;
	uint64_t start_ns = clock_now_ns();
	uint64_t limit_ns = recording->duration_ns ? recording->duration_ns : UINT64_MAX;

	for (uint64_t elapsed_ns = 0; elapsed_ns < limit_ns && !targets_have_ended(run);
	     elapsed_ns = clock_now_ns() - start_ns) {
		struct timespec timeout = clock_timespec(MIN(TICK_NS, limit_ns - elapsed_ns));
		struct pollfd fds[] = {
			{ .fd = recording->stop_fd, .events = POLLIN },
			{ .fd = recorder_failure_fd(recording->recorder), .events = POLLIN },
			{ .fd = task_watch_fd(&run->command_watch), .events = POLLIN },
			{ .fd = task_watch_fd(&recording->processes), .events = POLLIN },
			{ .fd = task_watch_fd(&recording->threads), .events = POLLIN },
		};

		/* A command's output would run into the progress line. */
		if (!run->command) {
			struct account account = recorder_account(recording->recorder);

			run_log_progress(recording->options.capture.mode, &account, elapsed_ns,
					 recording->duration_ns);
		}
		ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
		if (fds[0].revents)
			return ENDED_BY_SIGNAL;
		if (fds[1].revents)
			return ENDED_BY_FAILURE;
		if (outputs_are_abandoned(&run->outputs))
			return ENDED_UNREAD;
	}
	return ENDED_AS_PLANNED;
}

static int command_status(struct run *run, enum ending ending)
{
	int status = child_wait(&run->child, ending == ENDED_BY_SIGNAL ? COMMAND_GRACE_NS : 0);

	if (status >= 0)
		return status;
	log_info("%s (pid %d) is left running", run->child.name, run->child.pid);
	return EXIT_SUCCESS;
}

static int finish(struct run *run, enum ending ending)
{
	struct error err;
	int rc = recorder_stop(run->recording.recorder, &err);
	const struct summary *summary = recorder_summary(run->recording.recorder);

	log_clear_status();
	signals_allow_giving_up(run->recording.stop_fd);

	bool written =
		outputs_write(&run->outputs, recorder_profile(run->recording.recorder), summary);
	int status = run->command ? command_status(run, ending) : EXIT_SUCCESS;

	if (ending != ENDED_UNREAD)
		run_log_end(summary, recorder_profile(run->recording.recorder));
	if (rc < 0)
		failure_report(&err);
	return rc < 0 || !written ? ERROR_FAILED : status;
}

static int record(struct run *run, char *const *words)
{
	struct error err;

	if (parse(run, words, &err) < 0)
		return failure_report(&err);
	if (run->general.wants_help || run->general.wants_version)
		return general_options_answer(&run->general, &help, &err) < 0 ? failure_report(&err)
									      : 0;
	if (prepare(run, &err) < 0 || start(run, &err) < 0)
		return failure_report(&err);
	return finish(run, wait_for_end(run));
}

int record_main(char *const *words)
{
	struct run run = { .recording.stop_fd = -1 };
	int status = record(&run, words);

	/* First, since a thread that is stuck in I/O keeps our descriptors open after exit. */
	outputs_done(&run.outputs);
	child_done(&run.child);
	recording_done(&run.recording);
	task_watch_done(&run.command_watch);
	return status;
}
