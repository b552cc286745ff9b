/* How long a network operation may go on. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define PATIENCE_CHECK_MS 50

struct patience {
	uint64_t deadline_ns;
	const atomic_bool *cancel; /* or NULL */
	const uint64_t *progress_deadline_ns; /* or NULL; a second one, which may move */
};

static inline uint64_t patience_deadline_ns(struct patience patience)
{
	return patience.progress_deadline_ns
		       ? MIN(patience.deadline_ns, *patience.progress_deadline_ns)
		       : patience.deadline_ns;
}

/* 0, -ECANCELED or -ETIMEDOUT. */
static inline int patience_check(struct patience patience)
{
	if (patience.cancel && atomic_load(patience.cancel))
		return -ECANCELED;
	return clock_now_ns() >= patience_deadline_ns(patience) ? -ETIMEDOUT : 0;
}
