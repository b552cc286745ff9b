#include "top/held_log.h"

#include "base/log.h"
#include "base/threads/thread.h"
#include "top/terminal.h"

#define MAX_LINES 64

/* Nothing is allocated, since a line may say that memory has run out. */
static struct {
	pthread_mutex_t lock;
	char lines[MAX_LINES][1024]; /* the newest, as a ring */
	size_t count, taken;
} held = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool hold(bool is_error, const char *label, const char *text)
{
	if (is_error) {
		terminal_leave();
		return false;
	}

	LOCK_SCOPE(&held.lock);
	snprintf(held.lines[held.count++ % MAX_LINES], sizeof(held.lines[0]), "%s%s", label, text);
	return isatty(STDERR_FILENO);
}

void held_log_begin(void)
{
	log_divert(hold);
}

bool held_log_take_news(char *text, size_t size)
{
	LOCK_SCOPE(&held.lock);
	if (held.taken == held.count)
		return false;
	held.taken = held.count;
	snprintf(text, size, "%s", held.lines[(held.count - 1) % MAX_LINES]);
	return true;
}

void held_log_end(void)
{
	log_divert(NULL);

	LOCK_SCOPE(&held.lock);
	size_t first = held.count - MIN(held.count, MAX_LINES);

	/* Elsewhere the lines were written as they came. */
	if (isatty(STDERR_FILENO)) {
		if (first)
			log_warning("%zu earlier lines of the log were dropped", first);
		for (size_t i = first; i < held.count; i++)
			fprintf(stderr, "hostprof: %s\n", held.lines[i % MAX_LINES]);
	}
	held.count = held.taken = 0;
}
