/* Starts our threads alike: named, with a small stack, and deaf to signals but faults. */
#pragma once

#include <pthread.h>

#include "base/cleanup.h"

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Asks that the calling thread runs as soon as it wakes, even on a busy host. May be denied. */
void thread_make_prompt(void);

/* Undoes that. */
void thread_make_ordinary(int niceness);

static inline pthread_mutex_t *mutex_lock(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

DEFINE_AUTO(pthread_mutex_t *, pthread_mutex_unlock)

/* Holds mutex until the end of the scope. */
#define LOCK_SCOPE(mutex) AUTO(pthread_mutex_unlock) pthread_mutex_t *locked_ = mutex_lock(mutex)
