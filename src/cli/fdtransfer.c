#include "cli/fdtransfer.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/failure.h"
#include "cli/options/general.h"
#include "cli/signals.h"
#include "fdtransfer/service.h"

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)

struct fdtransfer {
	struct general_settings general;
	struct fd_service_options service;
	bool has_uid, in_background;
};

static int set_socket(void *settings, const char *value, struct error *err)
{
	struct fdtransfer *command = settings;

	command->service.socket_path = value;
	return 0;
}

static int set_pid(void *settings, const char *value, struct error *err)
{
	struct fdtransfer *command = settings;
	uint64_t pid = 0;
	int rc = quantity_parse_number(value, 1, INT32_MAX, &pid, err);

	command->service.pid = (pid_t)pid;
	return rc;
}

static int set_uid(void *settings, const char *value, struct error *err)
{
	struct fdtransfer *command = settings;
	uint64_t uid = 0;
	int rc = quantity_parse_number(value, 0, UINT32_MAX - 1, &uid, err);

	command->service.uid = (uid_t)uid;
	command->has_uid = true;
	return rc;
}

static int set_timeout(void *settings, const char *value, struct error *err)
{
	struct fdtransfer *command = settings;

	return quantity_parse_time(value, &command->service.timeout_ns, err);
}

static const struct option_spec options[] = {
	{ 0, "socket", "PATH", "Listen here; @NAME is an abstract name", .apply = set_socket },
	{ 'p', "pid", "PID", "Serve this process, until it hangs up", .apply = set_pid },
	{ 0, "uid", "UID", "Serve this user's processes, until stopped", .apply = set_uid },
	{ 0, "timeout", "TIME", "Wait this long for --pid to connect (default 30s)",
	  .apply = set_timeout },
	{ 0, "background", NULL, "Return once the socket is ready, and serve on",
	  OPTION_SETS(struct fdtransfer, in_background) },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Serving", options, 0 },
	{ "General", general_options, offsetof(struct fdtransfer, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof fdtransfer --socket PATH (--pid PID | --uid UID) [OPTIONS]\n"
		"\n"
		"Opens perf events and kallsyms for an unprivileged process that runs\n"
		"async-profiler with fdtransfer=PATH. It gets events on its own threads only,\n"
		"but it does learn kernel addresses.\n",
	.groups = groups,
	.closing = "Exit status: 0 done, 1 no client in time or another failure, 2 wrong usage,\n"
		   "3 no privilege.\n",
};

static int resolve(struct fdtransfer *command, struct error *err)
{
	if (!command->service.socket_path)
		return error_usage(err, -EINVAL, "give --socket; see hostprof fdtransfer --help");
	if (command->has_uid == (command->service.pid != 0))
		return error_usage(err, -EINVAL, "give either --pid or --uid");
	if (command->has_uid && command->service.timeout_ns)
		return error_usage(err, -EINVAL, "--timeout goes with --pid, not with --uid");
	if (!command->service.timeout_ns)
		command->service.timeout_ns = DEFAULT_TIMEOUT_NS;
	return 0;
}

/* Returns in the child, which lets go of the streams that our caller may be reading. */
static int go_to_background(const char *socket_path, struct error *err)
{
	AUTO(close) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	pid_t child = null_fd < 0 ? -1 : fork();

	if (child < 0)
		return error_sys(err, -errno, "go to the background");
	if (child > 0) {
		log_info("ready on %s, as process %d", socket_path, child);
		_exit(EXIT_SUCCESS); /* the socket is the child's to remove */
	}
	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null_fd, fd);
	return 0;
}

static int serve(const struct fdtransfer *command, struct error *err)
{
	AUTO(close) int stop_fd = signals_watch_stop(err);
	AUTO(fd_service_free) struct fd_service *service = NULL;
	int rc = stop_fd < 0 ? stop_fd : fd_service_open(&command->service, &service, err);

	if (rc < 0)
		return rc;
	if (command->in_background)
		rc = go_to_background(command->service.socket_path, err);
	else
		log_info("ready on %s", command->service.socket_path);
	return rc < 0 ? rc : fd_service_run(service, stop_fd, err);
}

static int run(char *const *words, struct error *err)
{
	struct fdtransfer command = { 0 };
	struct operands rest;
	int rc = option_parse(groups, words, &command, &rest, err);

	if (rc < 0)
		return rc;
	if (rest.words[0])
		return error_usage(err, -EINVAL, "unexpected '%s'; see hostprof fdtransfer --help",
				   rest.words[0]);
	if (command.general.wants_help || command.general.wants_version)
		return general_options_answer(&command.general, &help, err);
	rc = resolve(&command, err);
	return rc < 0 ? rc : serve(&command, err);
}

int fdtransfer_main(char *const *words)
{
	struct error err;

	return run(words, &err) == 0 ? EXIT_SUCCESS : failure_report(&err);
}
