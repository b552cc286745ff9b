#include "capture/perf/side_band.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "capture/decode.h"
#include "capture/host/cpus.h"
#include "capture/perf/doorbell.h"
#include "capture/perf/flood_guard.h"
#include "capture/perf/perf_event.h"

#define MAX_RECORD_BYTES (PATH_MAX + 256)
#define MAX_CLOCK_LAG_NS (50 * NS_PER_MS)
#define MIN_RING_BYTES (64 * KIB)
#define MAX_RING_BYTES (256 * KIB)
#define BYTES_FOR_ALL_RINGS (4 * MIB)

struct ring {
	int fd;
	struct perf_event_mmap_page *control;
	struct doorbell doorbell;
	uint64_t last_time_ns;
	uint64_t throttled_since_ns; /* or 0 */
	uint64_t checked_ns, enabled_ns; /* when it was last seen alive, and its own clock then */
};

struct side_band {
	VECTOR(struct ring) rings; /* by CPU; without control where it is offline */
	size_t ring_bytes, page_bytes;
	int epoll_fd;
	bool is_muted;
	struct flood_guard floods;
	size_t records; /* in this drain */
	uint64_t tick_ns;
	_Atomic(uint64_t) throttled_ns;
};

/* The end of a report of throttling. */
struct throttled_task {
	uint32_t pid, tid;
	uint64_t time_ns;
};

static int explain_unmappable(int rc, int cpu, struct error *err)
{
	error_sys(err, rc, "map the perf ring of CPU %d", cpu);
	return error_advise(err, rc, "raise ulimit -l, or grant CAP_IPC_LOCK");
}

static int open_ring(struct side_band *side_band, int cpu, struct error *err)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.mmap = 1,
		.mmap2 = 1,
		.ksymbol = 1,
		.comm = 1,
		.comm_exec = 1,
		.watermark = 1,
		.wakeup_watermark = side_band->ring_bytes / 4,
	};
	__attribute__((cleanup(doorbell_close))) struct doorbell doorbell = { 0 };
	int rc = doorbell_open(&doorbell, cpu, side_band->epoll_fd);

	AUTO(close) int fd = rc < 0 ? rc : perf_event_open_on_cpu(&attr, cpu);
	if (fd < 0 && !cpus_is_online(cpu))
		return 0;
	if (rc == -EPERM)
		return explain_unmappable(rc, cpu, err);
	if (fd < 0)
		return error_sys(err, fd, "follow new mappings on CPU %d", cpu);
	if (epoll_ctl(side_band->epoll_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return error_sys(err, -errno, "wait for new mappings on CPU %d", cpu);

	void *control = mmap(NULL, side_band->page_bytes + side_band->ring_bytes,
			     PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (control == MAP_FAILED)
		return explain_unmappable(-errno, cpu, err);
	doorbell_set_muted(&doorbell, side_band->is_muted);
	side_band->rings.items[cpu] = (struct ring){ .fd = TAKE_FD(fd),
						     .control = control,
						     .doorbell = doorbell,
						     .last_time_ns = clock_now_ns(),
						     .checked_ns = clock_now_ns() };
	doorbell.ring = NULL;
	return 0;
}

static uint64_t tick_ns(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return (uint64_t)resolution.tv_nsec;
}

int side_band_open(int epoll_fd, struct side_band **out, struct error *err)
{
	AUTO(side_band_free) struct side_band *side_band = xzalloc(sizeof(*side_band));
	int cpu_count = cpus_possible();

	side_band->epoll_fd = epoll_fd;
	side_band->tick_ns = tick_ns();
	side_band->page_bytes = getpagesize();
	side_band->ring_bytes = MAX_RING_BYTES;
	while (side_band->ring_bytes > MIN_RING_BYTES &&
	       side_band->ring_bytes * cpu_count > BYTES_FOR_ALL_RINGS)
		side_band->ring_bytes /= 2;

	for (int cpu = 0; cpu < cpu_count; cpu++) {
		vector_push(&side_band->rings, (struct ring){ .fd = -1 });

		int rc = open_ring(side_band, cpu, err);
		if (rc < 0)
			return rc;
	}
	*out = TAKE(side_band);
	return 0;
}

static void close_ring(const struct side_band *side_band, struct ring *ring)
{
	if (ring->control) {
		munmap(ring->control, side_band->page_bytes + side_band->ring_bytes);
		close(ring->fd);
	}
	doorbell_close(&ring->doorbell);
	*ring = (struct ring){ .fd = -1 };
}

void side_band_free(struct side_band *side_band)
{
	vector_for_each(ring, &side_band->rings)
		close_ring(side_band, ring);
	vector_done(&side_band->rings);
	free(side_band);
}

/* The record at that position: in the ring itself, or in spare if it wraps. Failed if it is bad. */
static struct cursor record_at(const struct side_band *side_band, const struct ring *ring,
			       uint64_t position, uint8_t spare[MAX_RECORD_BYTES])
{
	const uint8_t *data = (const uint8_t *)ring->control + side_band->page_bytes;
	size_t offset = position & (side_band->ring_bytes - 1);
	size_t before_wrap = side_band->ring_bytes - offset;
	struct perf_event_header header;

	memcpy(&header, data + offset, sizeof(header));
	if (header.size < sizeof(header) + sizeof(uint64_t) || header.size > MAX_RECORD_BYTES)
		return (struct cursor){ .failed = true };
	if (header.size <= before_wrap)
		return cursor_over(data + offset, header.size);
	memcpy(mempcpy(spare, data + offset, before_wrap), data, header.size - before_wrap);
	return cursor_over(spare, header.size);
}

/*
 * A tick ends throttling, and starts the kernel's count of samples anew. An idle CPU has no ticks,
 * so it is throttled at any rate and for long, and no work goes unsampled by that. What counts
 * is throttling that begins in a process, for a tick at most.
 */
static void note_throttling(struct side_band *side_band, struct ring *ring,
			    struct perf_event_header header, const uint8_t *record)
{
	struct throttled_task task;

	if (header.type == PERF_RECORD_THROTTLE && header.size >= sizeof(task)) {
		memcpy(&task, record + header.size - sizeof(task), sizeof(task));
		ring->throttled_since_ns = task.pid ? task.time_ns : 0;
	} else if (header.type == PERF_RECORD_UNTHROTTLE && ring->throttled_since_ns) {
		side_band->throttled_ns +=
			MIN(ring->last_time_ns - ring->throttled_since_ns, side_band->tick_ns);
		ring->throttled_since_ns = 0;
	}
}

static bool is_part_of_flood(struct side_band *side_band, struct cursor record, uint64_t time_ns)
{
	cursor_skip(&record, sizeof(struct perf_event_header));

	pid_t pid = (pid_t)cursor_u32(&record);
	cursor_skip(&record, sizeof(uint32_t)); /* the thread */

	struct mapping_event mapping = { .start = cursor_u64(&record) };
	mapping.end = mapping.start + cursor_u64(&record);
	cursor_skip(&record, 2 * sizeof(uint64_t)); /* the offset and the device */
	mapping.inode = cursor_u64(&record);
	return !flood_guard_admits(&side_band->floods, pid, time_ns, &mapping);
}

static void take_record(struct side_band *side_band, struct ring *ring, struct cursor record,
			struct event_list *events)
{
	struct perf_event_header header;

	memcpy(&header, record.pos, sizeof(header));
	memcpy(&ring->last_time_ns, record.pos + header.size - sizeof(uint64_t), sizeof(uint64_t));
	if (header.type == PERF_RECORD_MMAP2 &&
	    is_part_of_flood(side_band, record, ring->last_time_ns))
		return;
	note_throttling(side_band, ring, header, record.pos);

	struct event *event = decode_side_band(record);
	if (event && event->type == EVENT_EXEC_BEGIN)
		flood_guard_note_exec(&side_band->floods, event->pid, events);
	if (event)
		vector_push(events, event);
}

static void drain_ring(struct side_band *side_band, struct ring *ring, struct event_list *events)
{
	if (!ring->control)
		return;

	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;

	if (head == tail)
		return;
	for (uint64_t position = tail; position < head;) {
		uint8_t spare[MAX_RECORD_BYTES];
		struct cursor record = record_at(side_band, ring, position, spare);

		if (record.failed)
			break;
		position += record.left;
		side_band->records++;
		take_record(side_band, ring, record, events);
	}
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_SEQ_CST);

	/*
	 * PERF_RECORD_LOST comes only with the next record, which may be long after samples have
	 * been named from stale mappings. So a ring that was too full for a record counts as a
	 * loss.
	 */
	head = __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST);
	if (head - tail > ring->control->data_size - MAX_RECORD_BYTES)
		vector_push(events, event_new_gap(ring->last_time_ns, clock_now_ns()));
}

size_t side_band_drain(struct side_band *side_band, struct event_list *events)
{
	side_band->records = 0;
	vector_for_each(ring, &side_band->rings)
		drain_ring(side_band, ring, events);
	flood_guard_tell(&side_band->floods, events);
	return side_band->records;
}

void side_band_set_muted(struct side_band *side_band, bool is_muted)
{
	if (side_band->is_muted == is_muted)
		return;
	side_band->is_muted = is_muted;
	vector_for_each(ring, &side_band->rings)
		doorbell_set_muted(&ring->doorbell, is_muted);
}

int side_band_ring_fd(const struct side_band *side_band, int cpu)
{
	return side_band->rings.items[cpu].fd;
}

uint64_t side_band_throttled_ns(const struct side_band *side_band)
{
	return side_band->throttled_ns;
}

static uint64_t read_enabled_ns(const struct ring *ring)
{
	uint64_t values[2] = { 0 }; /* the count, and the time */

	return read(ring->fd, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

/* A dead event's clock stands still. It must also lag, in case the clock is merely coarse. */
bool side_band_is_alive(struct side_band *side_band, int cpu)
{
	struct ring *ring = &side_band->rings.items[cpu];
	uint64_t now_ns = clock_now_ns(), enabled_ns = read_enabled_ns(ring);
	bool lags = enabled_ns + MAX_CLOCK_LAG_NS < ring->enabled_ns + (now_ns - ring->checked_ns);

	if (!ring->control || (lags && read_enabled_ns(ring) == enabled_ns))
		return false;
	ring->checked_ns = now_ns;
	ring->enabled_ns = enabled_ns;
	return true;
}

int side_band_reopen(struct side_band *side_band, int cpu, struct event_list *events,
		     struct error *err)
{
	drain_ring(side_band, &side_band->rings.items[cpu], events);
	close_ring(side_band, &side_band->rings.items[cpu]);
	return open_ring(side_band, cpu, err);
}
