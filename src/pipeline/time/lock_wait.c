#include "pipeline/time/lock_wait.h"

#include <string.h>

#include "base/hash.h"

/* Parts of names. Of those that a stack has, the first here counts. */
static const struct {
	const char *part;
	enum lock_kind kind;
} lock_functions[] = {
	{ "Condition.wait", LOCK_NONE }, /* Python makes it of a lock for each waiter */
	{ "PyEvent_Wait", LOCK_NONE },
	{ "_PyMutex_Lock", LOCK_BY_STACK },
	{ "_PyParkingLot_Park", LOCK_BY_STACK }, /* a stripped Python names only this one */
	{ "ObjectMonitor::enter", LOCK_BY_STACK },
	{ "locks.ReentrantLock.lock", LOCK_BY_STACK },
	{ "locks.ReentrantReadWriteLock$", LOCK_BY_STACK },
	{ "parking_lot::raw_mutex::", LOCK_BY_STACK },
	{ "parking_lot::raw_rwlock::", LOCK_BY_STACK },
	{ "::Mutex::LockSlow", LOCK_BY_STACK },
	{ "pthread_mutex_", LOCK_BY_FUTEX },
	{ "pthread_rwlock_", LOCK_BY_FUTEX },
	{ "lll_lock_wait", LOCK_BY_FUTEX },
	{ "Mutex::lock_contended", LOCK_BY_FUTEX },
	{ "RwLock::write_contended", LOCK_BY_FUTEX },
	{ "RwLock::read_contended", LOCK_BY_FUTEX },
	{ "PyThread_acquire_lock", LOCK_BY_FUTEX },
};

struct lock_call {
	enum lock_kind kind;
	size_t depth; /* of the stack up to it; how the thread blocks within may vary */
};

static struct lock_call find_call(const struct profile *profile, const struct traced_sample *wait)
{
	size_t own_depth = wait->frames.count - wait->waker_depth;
	size_t first = ARRAY_SIZE(lock_functions);
	struct lock_call call = { LOCK_NONE, own_depth };

	/* A disk's waits are ended by no thread of the process, so those that are have a lock. */
	if (wait->wait.state == WAIT_UNINTERRUPTIBLE && wait->quality.truncation == TRUNCATION_NONE)
		call.kind = LOCK_BY_STACK;
	for (size_t depth = 0; wait->wait.futex && depth < own_depth; depth++) {
		const char *name = profile_frame(profile, wait->frames.items[depth]).name;

		for (size_t i = 0; i < first; i++) {
			if (!strstr(name, lock_functions[i].part))
				continue;
			first = i;
			call = (struct lock_call){ lock_functions[i].kind, depth + 1 };
		}
	}
	return call;
}

enum lock_kind lock_wait_kind(const struct profile *profile, const struct traced_sample *wait)
{
	return find_call(profile, wait).kind;
}

uint64_t lock_wait_place(const struct profile *profile, const struct traced_sample *wait)
{
	size_t end = find_call(profile, wait).depth;
	uint64_t hash = 0;

	for (size_t depth = 0; depth < end; depth++) {
		const char *name = profile_frame(profile, wait->frames.items[depth]).name;

		hash = hash * 31 + hash_bytes(name, strlen(name));
	}
	return hash;
}
