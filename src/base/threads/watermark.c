#include "base/threads/watermark.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/threads/thread.h"

void watermark_init(struct watermark *mark)
{
	pthread_mutex_init(&mark->lock, NULL);
	pthread_cond_init(&mark->raised, NULL);
	mark->level = 0;
}

void watermark_done(struct watermark *mark)
{
	pthread_cond_destroy(&mark->raised);
	pthread_mutex_destroy(&mark->lock);
}

void watermark_raise(struct watermark *mark, uint64_t level)
{
	LOCK_SCOPE(&mark->lock);
	mark->level = MAX(mark->level, level);
	pthread_cond_broadcast(&mark->raised);
}

bool watermark_await(struct watermark *mark, uint64_t level, uint64_t timeout_ns)
{
	const struct timespec deadline = clock_deadline(clock_now_ns() + timeout_ns);
	int rc = 0;

	LOCK_SCOPE(&mark->lock);
	while (mark->level < level && timeout_ns && rc == 0)
		rc = pthread_cond_clockwait(&mark->raised, &mark->lock, CLOCK_MONOTONIC, &deadline);
	return mark->level >= level;
}
