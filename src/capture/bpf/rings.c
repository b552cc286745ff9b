#include "capture/bpf/rings.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/vector.h"

struct rings {
	struct ring_reader reader;
	struct ring_buffer *lifecycle_ring;
	VECTOR(struct ring_buffer *) sample_rings;
	size_t lifecycle_ring_bytes, sample_ring_bytes;
	size_t turn_bytes; /* read from the ring in hand */
	int epoll_fd, interrupt_fd;
};

/* Once all that was there when its turn began has been read, the others must get theirs. */
static int count_turn(struct rings *rings, size_t size, size_t ring_bytes)
{
	rings->turn_bytes += size;
	return rings->turn_bytes > ring_bytes ? -EAGAIN : 0;
}

static int on_lifecycle_record(void *context, void *record, size_t size)
{
	struct rings *rings = context;
	int rc = rings->reader.on_lifecycle(rings->reader.context, cursor_over(record, size));

	return rc < 0 ? rc : count_turn(rings, size, rings->lifecycle_ring_bytes);
}

static int on_sample_record(void *context, void *record, size_t size)
{
	struct rings *rings = context;
	int rc = rings->reader.on_sample(rings->reader.context, cursor_over(record, size));

	return rc < 0 ? rc : count_turn(rings, size, rings->sample_ring_bytes);
}

/* By edge, since a ring that holds anything at all counts as readable. */
static int watch(const struct rings *rings, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET,
				     .data.u32 = fd == rings->interrupt_fd };

	return epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

static int open_ring(struct rings *rings, struct ring_buffer **ring, int fd,
		     ring_buffer_sample_fn on_record)
{
	*ring = ring_buffer__new(fd, on_record, rings, NULL);
	return *ring ? watch(rings, fd) : -errno;
}

int rings_open(const struct programs *programs, struct ring_reader reader, struct rings **out,
	       struct error *err)
{
	AUTO(rings_free) struct rings *rings = xzalloc(sizeof(*rings));

	rings->reader = reader;
	rings->lifecycle_ring_bytes = programs_lifecycle_ring_bytes(programs);
	rings->sample_ring_bytes = programs_sample_ring_bytes(programs);
	rings->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	rings->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (rings->epoll_fd < 0 || rings->interrupt_fd < 0)
		return error_sys(err, -errno, "prepare to wait for events");

	int rc = watch(rings, rings->interrupt_fd);
	if (rc == 0)
		rc = open_ring(rings, &rings->lifecycle_ring, programs_lifecycle_ring_fd(programs),
			       on_lifecycle_record);
	for (size_t i = 0; rc == 0 && i < programs_sample_ring_count(programs); i++) {
		vector_push(&rings->sample_rings, NULL);
		rc = open_ring(rings, &rings->sample_rings.items[i],
			       programs_sample_ring_fd(programs, i), on_sample_record);
	}
	if (rc < 0)
		return error_sys(err, rc, "map the BPF rings");
	*out = TAKE(rings);
	return 0;
}

void rings_free(struct rings *rings)
{
	ring_buffer__free(rings->lifecycle_ring);
	vector_for_each(ring, &rings->sample_rings)
		ring_buffer__free(*ring);
	vector_done(&rings->sample_rings);
	auto_close(&rings->epoll_fd);
	auto_close(&rings->interrupt_fd);
	free(rings);
}

int rings_epoll_fd(const struct rings *rings)
{
	return rings->epoll_fd;
}

int rings_wait(struct rings *rings, uint64_t timeout_ns, struct error *err)
{
	struct epoll_event ready[64];
	int count = epoll_wait(rings->epoll_fd, ready, ARRAY_SIZE(ready),
			       (int)howmany(timeout_ns, NS_PER_MS));

	if (count < 0 && errno != EINTR)
		return error_sys(err, -errno, "wait for events");
	for (int i = 0; i < count; i++) {
		if (ready[i].data.u32)
			return 1;
	}
	return 0;
}

void rings_interrupt(struct rings *rings)
{
	eventfd_write(rings->interrupt_fd, 1);
}

static int read_ring(struct rings *rings, struct ring_buffer *ring)
{
	rings->turn_bytes = 0;

	int rc = ring_buffer__consume(ring);
	return rc == -EAGAIN ? 0 : MIN(rc, 0);
}

int rings_read_lifecycle(struct rings *rings)
{
	return read_ring(rings, rings->lifecycle_ring);
}

int rings_read_samples(struct rings *rings)
{
	vector_for_each(ring, &rings->sample_rings) {
		int rc = read_ring(rings, *ring);

		if (rc < 0)
			return rc;
	}
	return 0;
}
