#include "cli/jmaps.h"

#include <errno.h>
#include <fcntl.h>

#include "base/io/draft.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/failure.h"
#include "cli/options/general.h"
#include "proc/inner_view.h"
#include "proc/procfs.h"
#include "runtime/hotspot/census.h"
#include "runtime/hotspot/map.h"

/* A map tells where the JVM's code is, which address randomisation is there to hide. */
#define MAP_MODE 0600

struct jmaps {
	struct general_settings general;
	bool in_container;
	bool were_chosen;
	struct hotspot_census jvms;
	size_t failures;
};

static const struct option_spec options[] = {
	{ 0, "in-container", NULL, "Write to each JVM's own /tmp, under the pid it has there",
	  OPTION_SETS(struct jmaps, in_container) },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Where to write", options, 0 },
	{ "General", general_options, offsetof(struct jmaps, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof jmaps [OPTIONS] [PID...]\n"
		"\n"
		"Writes /tmp/perf-PID.map for these JVMs, or for all, in any container, so that\n"
		"perf, bcc and bpftrace can name Java methods. It prints each map's path. The\n"
		"JVMs are only read. Compiled code comes and goes: run it right after recording.\n"
		"hostprof itself needs no map.\n",
	.groups = groups,
	.closing = "Exit status: 0 success, 1 a map could not be written, 2 wrong usage,\n"
		   "3 /proc is not this PID namespace's.\n",
};

struct destination {
	pid_t pid; /* in the map's name */
	char folder[32]; /* as it is reached from here */
};

/* Each of these returns the folder's descriptor. */
static int open_own_tmp(pid_t pid, struct destination *to, struct error *err)
{
	*to = (struct destination){ .pid = pid, .folder = "/tmp" };

	int fd = open(to->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? error_sys(err, -errno, "cannot open /tmp") : fd;
}

static int open_inner_tmp(pid_t pid, struct destination *to, struct error *err)
{
	struct inner_view view;
	int rc = inner_view_open(pid, &view);

	if (rc < 0)
		return error_sys(err, rc, "cannot open its root");
	to->pid = view.ns_pid;
	snprintf(to->folder, sizeof(to->folder), "/proc/%d/root/tmp", pid);

	AUTO(close) int root_fd = view.root_fd;
	int fd = openat(root_fd, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && errno == ENOTDIR)
		return error_set(err, -ENOTDIR, "its /tmp is a link or a file, and no folder");
	return fd < 0 ? error_sys(err, -errno, "cannot open its /tmp") : fd;
}

static int write_map(pid_t pid, bool in_container, struct error *err)
{
	AUTO(bytes_done) struct bytes text = { 0 };
	struct destination to = { 0 };
	char name[sizeof("perf--2147483648.map")];
	size_t lines = 0;
	int rc = hotspot_map_make(pid, &text, &lines, err);

	if (rc < 0)
		return rc;

	AUTO(close) int fd = (in_container ? open_inner_tmp : open_own_tmp)(pid, &to, err);
	snprintf(name, sizeof(name), "perf-%d.map", to.pid);
	rc = fd < 0 ? fd : draft_write(fd, name, text.items, text.count, MAP_MODE);
	if (rc < 0 && fd >= 0)
		error_sys(err, rc, "cannot write %s/%s", to.folder, name);
	if (rc < 0 && in_container)
		return error_advise(err, rc, "without --in-container, the map goes to our /tmp");
	if (rc < 0)
		return rc;

	log_verbose("process %d has %zu methods and stubs", pid, lines);
	printf("%s/%s\n", to.folder, name);
	return 0;
}

static int take_pids(struct jmaps *command, char *const *words, struct error *err)
{
	for (; *words; words++) {
		uint64_t pid = 0;

		if (quantity_parse_number(*words, 1, INT32_MAX, &pid, NULL) < 0)
			return error_usage(err, -EINVAL,
					   "'%s' is no pid; see hostprof jmaps --help", *words);

		/* Tools look for a map under the process's id, not a thread's. */
		pid_t owner = procfs_owner_of((pid_t)pid);
		vector_push(&command->jvms, owner > 0 ? owner : (pid_t)pid);
		command->were_chosen = true;
	}
	return 0;
}

static void find_jvms(struct jmaps *command)
{
	command->jvms = hotspot_census_take();
	if (!procfs_in_initial_pid_namespace())
		log_warning(PROCFS_NAMESPACE_WARNING);
	if (command->jvms.denied)
		log_warning("no permission to look at %zu process%s; use sudo",
			    command->jvms.denied, command->jvms.denied == 1 ? "" : "es");
	if (command->jvms.is_partial) {
		log_error("not all processes could be searched in time; give the JVMs' pids");
		command->failures++;
	} else if (!command->jvms.count) {
		log_info("found no JVM");
	}
}

static int run(struct jmaps *command, char *const *words, struct error *err)
{
	struct operands rest;
	int rc = option_parse(groups, words, command, &rest, err);

	if (rc < 0)
		return rc;
	if (command->general.wants_help || command->general.wants_version)
		return general_options_answer(&command->general, &help, err);
	rc = take_pids(command, rest.words, err);
	if (rc == 0)
		rc = procfs_check_own(err);
	if (rc < 0)
		return rc;
	if (!command->were_chosen)
		find_jvms(command);

	vector_for_each(pid, &command->jvms) {
		rc = write_map(*pid, command->in_container, err);
		if (rc == 0 || (rc == -ESRCH && !command->were_chosen))
			continue;
		log_error("process %d: %s", *pid, err->text);
		command->failures++;
	}
	if (fflush(stdout) != 0 && errno != EPIPE)
		return error_sys(err, -errno, "cannot write stdout");
	return 0;
}

int jmaps_main(char *const *words)
{
	struct jmaps command = { 0 };
	struct error err;
	int rc = run(&command, words, &err);

	vector_done(&command.jvms);
	if (rc == 0)
		return command.failures ? ERROR_FAILED : EXIT_SUCCESS;
	return failure_report(&err);
}
