/* A spool, used as if it had no thread. */
#pragma once

#include <errno.h>
#include <sched.h>

#include "agent/push/spool.h"
#include "base/clock.h"

static inline int borrow_when_read(struct spool *spool, struct spool_loan *loan)
{
	uint64_t due_ns;
	int rc;

	while ((rc = spool_borrow(spool, false, loan, &due_ns)) == -EINPROGRESS)
		sched_yield();
	return rc;
}

static inline void await_disk(struct spool *spool)
{
	spool_flush(spool, clock_now_ns() + 60 * NS_PER_S);
}
