#include "capture/perf/perf_event.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/io/small_file.h"
#include "capture/host/capabilities.h"

int perf_event_open_on_cpu(struct perf_event_attr *attr, int cpu)
{
	attr->size = sizeof(*attr);

	int fd = (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int perf_event_open_sampling(const struct event_kind *kind, struct sampling_rate rate, int cpu,
			     int program_fd)
{
	struct perf_event_attr attr = {
		.type = kind->type,
		.config = kind->config,
		.sample_period = rate.period ? rate.period : rate.frequency_hz,
		.freq = !rate.period,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		/* For its reports of throttling, which go to the side band's ring. */
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* Taking turns with other users of the counters would thin out the samples. */
		.pinned = kind->type != PERF_TYPE_SOFTWARE,
	};

	AUTO(close) int fd = perf_event_open_on_cpu(&attr, cpu);
	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0)
		return -errno;
	return TAKE_FD(fd);
}

const char *perf_event_refusal_remedy(void)
{
	if (capability_is_held(CAP_SYS_ADMIN))
		return "allow perf_event_open in the seccomp or security profile";
	/* Levels above 2 come from a patch of some distributions, which ignores CAP_PERFMON. */
	if (small_file_number("/proc/sys/kernel/perf_event_paranoid", 2) > 2)
		return "missing CAP_SYS_ADMIN, which kernel.perf_event_paranoid above 2 demands; grant it, or set that to 2";
	return "allow perf_event_open in the seccomp or security profile, or add CAP_SYS_ADMIN";
}

const char *perf_event_explain(int rc)
{
	switch (-rc) {
	case ENOENT:
	case ENODEV:
	case ENXIO:
	case EOPNOTSUPP:
		return "not supported";
	case EACCES:
	case EPERM:
		return "not permitted";
	case EBUSY:
		return "in use by another program";
	default:
		return strerror(-rc);
	}
}
