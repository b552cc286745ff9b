#include "base/log_queue.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/threads/thread.h"

#define LINE_PATIENCE_NS (100 * NS_PER_MS)
#define FLUSH_PATIENCE_NS NS_PER_S

/* Only the writer removes any of it, and so reads it without the lock. */
static char pending[64 * KIB];

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool is_running;
	size_t len;
	size_t dropped_lines;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

/* Returns how many bytes are done with. One line at a time, as other writers may share a pipe. */
static size_t write_line(const char *text, size_t len)
{
	const char *end = memchr(text, '\n', len);
	size_t line_len = end ? (size_t)(end - text) + 1 : len;
	ssize_t written = write(STDERR_FILENO, text, line_len);

	if (written >= 0 || (errno != EAGAIN && errno != EINTR))
		return written > 0 ? (size_t)written : line_len;
	poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, -1);
	return 0;
}

static void *work(void *unused)
{
	pthread_mutex_lock(&queue.lock);
	for (;;) {
		if (!queue.len && queue.dropped_lines) {
			queue.len = (size_t)snprintf(
				pending, sizeof(pending),
				"hostprof: warning: stderr was blocked; lines left out here: %zu\n",
				queue.dropped_lines);
			queue.dropped_lines = 0;
		}
		while (!queue.len) {
			pthread_cond_broadcast(&queue.changed);
			pthread_cond_wait(&queue.changed, &queue.lock);
		}

		size_t len = queue.len;
		pthread_mutex_unlock(&queue.lock);
		size_t done = write_line(pending, len);
		pthread_mutex_lock(&queue.lock);
		queue.len -= done;
		memmove(pending, pending + done, queue.len);
	}
	return NULL;
}

int log_queue_start(void)
{
	pthread_t thread;

	LOCK_SCOPE(&queue.lock);
	int rc = thread_start(&thread, "hostprof-log", work, NULL);

	if (rc == 0)
		pthread_detach(thread);
	queue.is_running = rc == 0;
	return rc;
}

static void await_empty(uint64_t patience_ns)
{
	struct timespec until = clock_deadline(clock_now_ns() + patience_ns);

	while (queue.len &&
	       pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &until) == 0)
		continue;
}

bool log_queue_add(const char *line)
{
	size_t len = strlen(line);

	LOCK_SCOPE(&queue.lock);
	if (!queue.is_running)
		return false;
	if (queue.dropped_lines || len > sizeof(pending) - queue.len) {
		queue.dropped_lines++;
		return true;
	}

	bool was_empty = !queue.len;
	memcpy(pending + queue.len, line, len); /* NOLINT(bugprone-not-null-terminated-result) */
	queue.len += len;
	pthread_cond_broadcast(&queue.changed);
	/* The line may be the last before a crash or an exit. */
	if (was_empty)
		await_empty(LINE_PATIENCE_NS);
	return true;
}

void log_queue_flush(void)
{
	LOCK_SCOPE(&queue.lock);
	await_empty(FLUSH_PATIENCE_NS);
}
