/* How long a network operation may go on. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define DEADLINE_CHECK_MS 50

struct deadline {
	uint64_t end_ns;
	const atomic_bool *cancel; /* or NULL */
	const uint64_t *progress_end_ns; /* or NULL; a second one, which may move */
};

static inline uint64_t deadline_end_ns(struct deadline deadline)
{
	return deadline.progress_end_ns ? MIN(deadline.end_ns, *deadline.progress_end_ns)
					: deadline.end_ns;
}

/* 0, -ECANCELED or -ETIMEDOUT. */
static inline int deadline_check(struct deadline deadline)
{
	if (deadline.cancel && atomic_load(deadline.cancel))
		return -ECANCELED;
	return clock_now_ns() >= deadline_end_ns(deadline) ? -ETIMEDOUT : 0;
}
