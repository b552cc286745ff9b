#include "cli/top.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/failure.h"
#include "cli/options/general.h"
#include "cli/options/sampling_mode.h"
#include "cli/recording.h"
#include "cli/signals.h"
#include "top/held_log.h"
#include "top/terminal.h"
#include "top/top.h"

#define DEFAULT_WINDOW_NS (5 * NS_PER_S)
#define MAX_WINDOW_NS (60 * NS_PER_S)

struct run {
	struct general_settings general;
	struct recording recording;
	struct top_options options;

	struct top *top;
};

static int set_duration(void *settings, const char *value, struct error *err)
{
	return quantity_parse_time(value, &((struct run *)settings)->recording.duration_ns, err);
}

static int set_window(void *settings, const char *value, struct error *err)
{
	uint64_t *window_ns = &((struct run *)settings)->options.window_ns;
	int rc = quantity_parse_time(value, window_ns, err);

	if (rc == 0 && (*window_ns < NS_PER_S || *window_ns > MAX_WINDOW_NS))
		return error_usage(err, -ERANGE, "'%s' is out of range; give 1s to 60s", value);
	return rc;
}

static int set_order(void *settings, const char *value, struct error *err)
{
	bool by_self = strcmp(value, "self") == 0;

	if (!by_self && strcmp(value, "total") != 0)
		return error_usage(err, -EINVAL, "unknown order '%s'; use self or total", value);
	((struct run *)settings)->options.order = by_self ? BY_SELF : BY_TOTAL;
	return 0;
}

static int set_folder(void *settings, const char *value, struct error *err)
{
	((struct run *)settings)->options.folder = value;
	return option_check_folder(value, err);
}

static const struct option_spec screen_options[] = {
	{ 'd', "duration", "TIME", "Stop after this long (default never)", .apply = set_duration },
	{ 0, "window", "TIME", "Show this much of the past, 1s to 60s (default 5s)",
	  .apply = set_window },
	{ 0, "sort", "self|total", "The order of functions (default self)", .apply = set_order },
	{ 0, "plain", NULL, "Print a table each second, as without a terminal",
	  OPTION_SETS(struct run, options.is_plain) },
	{ 0, "output-dir", "DIR", "Save flame graphs here (default the working directory)",
	  .apply = set_folder },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Screen", screen_options, 0 },
	{ "Sampling", sampling_mode_options, offsetof(struct run, recording.settings) },
	{ NULL, sampling_event_options, offsetof(struct run, recording.settings) },
	{ NULL, sampling_kernel_options, offsetof(struct run, recording.settings) },
	{ "Filters (different kinds must all match)", sampling_filter_options,
	  offsetof(struct run, recording.settings) },
	{ "Stacks", sampling_stack_options, offsetof(struct run, recording.settings) },
	{ "General", general_options, offsetof(struct run, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof top [OPTIONS]\n"
		"\n"
		"Shows the hottest processes or containers and their functions, refreshed each\n"
		"second. Press ? for the keys, and q to quit. Without a terminal, it prints a\n"
		"table each second.\n",
	.groups = groups,
	.closing = "Examples:\n"
		   "  sudo hostprof top\n"
		   "  sudo hostprof top --group-by container\n"
		   "  sudo hostprof top --mode wall -p 4242\n"
		   "  sudo hostprof top -d 10 > top.txt\n"
		   "\n"
		   "Exit status: 0 done, 1 failed, 2 wrong usage, 3 this host cannot profile.\n",
};

static int parse(struct run *run, char *const *words, struct error *err)
{
	struct operands rest;
	int rc = option_parse(groups, words, run, &rest, err);

	if (rc < 0)
		return rc;
	if (rest.words[0])
		return error_usage(
			err, -EINVAL,
			"unexpected '%s'; top runs no command: give -p PID, or see --help",
			rest.words[0]);
	return sampling_settings_check(&run->recording.settings, err);
}

static enum subject subject_of(enum group_key key)
{
	switch (key) {
	case GROUP_CONTAINER:
	case GROUP_POD:
		return SUBJECT_CONTAINER;
	case GROUP_APP:
		return SUBJECT_APP;
	case GROUP_UNIT:
		return SUBJECT_UNIT;
	case GROUP_CGROUP:
		return SUBJECT_CGROUP;
	default:
		return SUBJECT_PROCESS;
	}
}

static void adjust_options(struct run *run)
{
	struct recorder_options *options = &run->recording.options;

	options->labels = options->capture.wants_times = true;
	options->hides_exits = !log_is_verbose();
	for (size_t i = 0; i < options->grouping.count && run->options.owners == SUBJECT_PROCESS;
	     i++)
		run->options.owners = subject_of(options->grouping.keys[i]);
	run->options.is_plain |= !terminal_is_usable();
}

static int start(struct run *run, struct error *err)
{
	int rc = recording_watch_targets(&run->recording, err);

	if (rc < 0)
		return rc;

	recorder_prepare_process(&run->recording.settings.recorder);
	rc = recording_prepare(&run->recording, err);
	if (rc < 0)
		return rc;

	adjust_options(run);
	if (!run->options.is_plain)
		held_log_begin();
	rc = recorder_new(&run->recording.options, &run->recording.recorder, err);
	return rc < 0 ? rc : top_start(&run->options, run->recording.recorder, &run->top, err);
}

static bool has_work(struct run *run, uint64_t end_ns)
{
	return clock_now_ns() < end_ns && !recording_targets_have_ended(&run->recording);
}

static int run_top(struct run *run, char *const *words, struct error *err)
{
	int rc = parse(run, words, err);

	if (rc < 0)
		return rc;
	if (run->general.wants_help || run->general.wants_version)
		return general_options_answer(&run->general, &help, err);
	rc = start(run, err);
	if (rc < 0)
		return rc;

	uint64_t end_ns = recording_end_ns(&run->recording);
	while (has_work(run, end_ns) && top_step(run->top, run->recording.stop_fd, end_ns))
		continue;
	signals_allow_giving_up(run->recording.stop_fd);
	/* Whoever did not ask for the end may not have read the screen yet. */
	return top_stop(run->top, !has_work(run, end_ns), run->recording.stop_fd, err);
}

int top_main(char *const *words)
{
	struct run run = { .recording.stop_fd = -1,
			   .options = { .window_ns = DEFAULT_WINDOW_NS,
					.folder = ".",
					.owners = SUBJECT_PROCESS } };
	struct error err;
	int rc = run_top(&run, words, &err);

	held_log_end();

	int status = rc < 0 ? failure_report(&err) : EXIT_SUCCESS;

	if (run.top)
		top_free(run.top);
	recording_done(&run.recording);
	return status;
}
