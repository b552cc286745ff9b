/*
 * Tells a wait for a lock from one for work, by the functions that it is in. To the kernel both
 * are a futex, but only a lock is handed on from one waiter to the next.
 */
#pragma once

#include "pipeline/traced_sample.h"

enum lock_kind {
	LOCK_NONE,
	LOCK_BY_FUTEX, /* all who wait for it have one address */
	LOCK_BY_STACK, /* they have none, or each its own */
};

enum lock_kind lock_wait_kind(const struct profile *profile, const struct traced_sample *wait);

/* The same for waits that came to a lock by the same functions, however those were compiled. */
uint64_t lock_wait_place(const struct profile *profile, const struct traced_sample *wait);
