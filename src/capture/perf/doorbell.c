#include "capture/perf/doorbell.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "capture/perf/perf_event.h"

/* The control page, and room for a record with the longest path. */
static size_t ring_bytes(void)
{
	return 3 * (size_t)getpagesize();
}

int doorbell_open(struct doorbell *doorbell, int cpu, int epoll_fd)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.mmap = 1,
					.watermark = 1,
					.wakeup_watermark = 1 };

	AUTO(close) int fd = perf_event_open_on_cpu(&attr, cpu);
	if (fd < 0)
		return fd;
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return -errno;

	/* Mapped read-only, a ring overwrites itself and so never fills. */
	void *ring = mmap(NULL, ring_bytes(), PROT_READ, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return -errno;
	*doorbell = (struct doorbell){ TAKE_FD(fd), ring };
	return 0;
}

void doorbell_close(struct doorbell *doorbell)
{
	if (!doorbell->ring)
		return;
	munmap(TAKE(doorbell->ring), ring_bytes());
	close(doorbell->fd);
}

void doorbell_set_muted(const struct doorbell *doorbell, bool is_muted)
{
	if (doorbell->ring)
		ioctl(doorbell->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)is_muted);
}
