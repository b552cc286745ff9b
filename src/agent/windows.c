#include "agent/windows.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/threads/thread.h"

struct window {
	int64_t id; /* 0 for a free place */
	uint64_t duration_ns;
	bool has_started;
	uint64_t due_ns; /* of its start, and then of its end */
	struct slice sum;
	window_done_fn done;
	void *context;
};

struct windows {
	pthread_mutex_t lock;
	int wake_fd;
	size_t max_profile_bytes;
	int64_t last_id;
	bool is_closed;
	struct window places[WINDOWS_MAX_OPEN];
};

struct windows *windows_new(int wake_fd, size_t max_profile_bytes)
{
	struct windows *windows = xzalloc(sizeof(*windows));

	pthread_mutex_init(&windows->lock, NULL);
	windows->wake_fd = wake_fd;
	windows->max_profile_bytes = max_profile_bytes;
	return windows;
}

void windows_free(struct windows *windows)
{
	for (size_t i = 0; i < WINDOWS_MAX_OPEN; i++)
		slice_done(&windows->places[i].sum);
	pthread_mutex_destroy(&windows->lock);
	free(windows);
}

static struct window *find(struct windows *windows, int64_t id)
{
	for (size_t i = 0; i < WINDOWS_MAX_OPEN; i++) {
		if (windows->places[i].id == id)
			return &windows->places[i];
	}
	return NULL;
}

int64_t windows_open(struct windows *windows, uint64_t duration_ns, window_done_fn done,
		     void *context)
{
	LOCK_SCOPE(&windows->lock);
	struct window *window = find(windows, 0);

	if (windows->is_closed)
		return -ESHUTDOWN;
	if (!window)
		return -EBUSY;
	*window = (struct window){ .id = ++windows->last_id,
				   .duration_ns = duration_ns,
				   .due_ns = clock_now_ns(),
				   .done = done,
				   .context = context };
	eventfd_write(windows->wake_fd, 1);
	return window->id;
}

bool windows_cancel(struct windows *windows, int64_t id)
{
	LOCK_SCOPE(&windows->lock);
	struct window *window = id > 0 ? find(windows, id) : NULL;

	if (!window)
		return false;
	slice_done(&window->sum);
	window->id = 0;
	return true;
}

uint64_t windows_next_cut_ns(struct windows *windows)
{
	LOCK_SCOPE(&windows->lock);
	uint64_t next_ns = UINT64_MAX;

	for (size_t i = 0; i < WINDOWS_MAX_OPEN; i++) {
		if (windows->places[i].id)
			next_ns = MIN(next_ns, windows->places[i].due_ns);
	}
	return next_ns;
}

static void finish(struct window *window)
{
	window->done(window->context, window->sum.profile);
	*window = (struct window){ 0 };
}

static void advance(struct window *window, const struct slice *interval, const struct slice *slice,
		    size_t max_profile_bytes)
{
	if (!window->duration_ns && slice->cut_ns >= window->due_ns) {
		if (interval->profile)
			slice_append(&window->sum, interval, max_profile_bytes);
		window->has_started = true;
	}
	if (window->has_started)
		slice_append(&window->sum, slice, max_profile_bytes);
	if (slice->cut_ns < window->due_ns)
		return;
	if (window->has_started) {
		finish(window);
		return;
	}
	window->has_started = true;
	window->due_ns = slice->cut_ns + window->duration_ns;
}

void windows_add(struct windows *windows, const struct slice *interval, const struct slice *slice)
{
	LOCK_SCOPE(&windows->lock);
	for (size_t i = 0; i < WINDOWS_MAX_OPEN; i++) {
		if (windows->places[i].id)
			advance(&windows->places[i], interval, slice, windows->max_profile_bytes);
	}
}

void windows_close(struct windows *windows)
{
	LOCK_SCOPE(&windows->lock);
	windows->is_closed = true;
	for (size_t i = 0; i < WINDOWS_MAX_OPEN; i++) {
		if (windows->places[i].id)
			finish(&windows->places[i]);
	}
}
