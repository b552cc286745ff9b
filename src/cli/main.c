/* Picks the command. Without a name, it is record. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/threads/job.h"
#include "cli/agent.h"
#include "cli/check.h"
#include "cli/diff.h"
#include "cli/fdtransfer.h"
#include "cli/jmaps.h"
#include "cli/record.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/top.h"

#define STUCK_NS (400 * NS_PER_MS)

static const struct {
	const char *name;
	int (*run)(char *const *words);
} commands[] = {
	{ "record", record_main }, { "check", check_main }, { "report", report_main },
	{ "diff", diff_main },	   { "agent", agent_main }, { "fdtransfer", fdtransfer_main },
	{ "jmaps", jmaps_main },   { "top", top_main },
};

/* Else a file of ours could take the number of a closed one, and receive the log. */
static void fill_standard_descriptors(void)
{
	int fd;

	do {
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	} while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static int dispatch(char *const *words)
{
	if (!words[0] || words[0][0] == '-')
		return record_main(words);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(words[0], commands[i].name) == 0)
			return commands[i].run(words + 1);
	}
	log_error("unknown command '%s'; put -- before a program to profile, or see --help",
		  words[0]);
	return ERROR_USAGE;
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	clock_init();
	signals_init();

	int status = dispatch(argc > 0 ? argv + 1 : argv);

	if (job_count_stuck(STUCK_NS))
		log_warning(
			"a filesystem or a process does not answer; the output is complete, but the kernel may hold up our exit until it does");

	/* A thread that is stuck in I/O outlives exit(), and would keep our readers waiting. */
	fflush(stdout);
	close(STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__ /* which reports leaks at exit */
	close(STDERR_FILENO);
#endif
	return status;
}
