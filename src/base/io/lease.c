#include "base/io/lease.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "base/cleanup.h"

static atomic_int own_program_fd = -1;

void lease_use_program(int program_fd)
{
	if (own_program_fd < 0)
		own_program_fd = fcntl(program_fd, F_DUPFD_CLOEXEC, 0);
}

/*
 * A line is like "1: LEASE  ACTIVE    WRITE 812 fe:01:1835 0 EOF". One that is being broken shows
 * what it will become. The device is left aside, since stat() may give another.
 */
static bool is_listed(uint64_t inode)
{
	AUTO(fclose) FILE *locks = fopen("/proc/locks", "re");
	char line[256], number[32];

	snprintf(number, sizeof(number), ":%" PRIu64 " ", inode);
	while (locks && fgets(line, sizeof(line), locks)) {
		if (strstr(line, number) && (strstr(line, " LEASE ") || strstr(line, " DELEG ")) &&
		    (strstr(line, " WRITE ") || strstr(line, " BREAKING ")))
			return true;
	}
	return false;
}

bool lease_forbids_reading(int path_fd, uint64_t inode)
{
	uint64_t argument = (uint64_t)path_fd;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	if (own_program_fd >= 0 && bpf_prog_test_run_opts(own_program_fd, &run) == 0)
		return run.retval;
	return is_listed(inode);
}
