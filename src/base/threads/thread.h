/* Starts our threads alike: named, with a small stack, and deaf to signals but faults. */
#pragma once

#include <pthread.h>

#include "base/cleanup.h"
#include "base/threads/urgency.h"

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* For a thread that is to be urgent sooner than others. */
int thread_start_urgent(pthread_t *thread, const char *name, enum pressure from,
			void *(*run)(void *), void *argument);

static inline pthread_mutex_t *mutex_lock(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

DEFINE_AUTO(pthread_mutex_t *, pthread_mutex_unlock)

/* Holds mutex until the end of the scope. */
#define LOCK_SCOPE(mutex) AUTO(pthread_mutex_unlock) pthread_mutex_t *locked_ = mutex_lock(mutex)
