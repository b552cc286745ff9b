/*
 * lock_holder ROUNDS: a holder sleeps with the lock for which four victims queue. A decoy sleeps as
 * long with a lock that nobody wants. Half of the victims come to the lock by another way.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "../workload.h"

#define VICTIMS 4
#define HOLD_US 60000
#define PAUSE_US 10000

static pthread_mutex_t wanted = PTHREAD_MUTEX_INITIALIZER, unwanted = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_over;
static long rounds;

FRAME void hold(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	usleep(HOLD_US);
	pthread_mutex_unlock(lock);
	usleep(PAUSE_US);
}

FRAME void *holder(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	for (long i = 0; i < rounds; i++)
		hold(&wanted);
	is_over = true;
	return NULL;
}

FRAME void *decoy(void *unused)
{
	prctl(PR_SET_NAME, "decoy");
	for (long i = 0; i < rounds; i++)
		hold(&unwanted);
	return NULL;
}

FRAME void take_lock(void)
{
	pthread_mutex_lock(&wanted);
	pthread_mutex_unlock(&wanted);
	keep(NULL);
}

FRAME void take_lock_by_detour(void)
{
	take_lock();
	keep(NULL);
}

FRAME void *victim(void *takes_detour)
{
	prctl(PR_SET_NAME, "victim");
	while (!is_over) {
		usleep(2 * PAUSE_US);
		(takes_detour ? take_lock_by_detour : take_lock)();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[VICTIMS + 2];

	rounds = number_argument(argc, argv, 1, 10);
	wait_for_start();
	for (int i = 0; i < VICTIMS + 2; i++) {
		void *(*role)(void *) = i == 0 ? holder : i == 1 ? decoy : victim;

		if (pthread_create(&threads[i], NULL, role, i % 2 ? &rounds : NULL))
			return 1;
	}
	for (int i = 0; i < VICTIMS + 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
