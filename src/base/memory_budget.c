#include "base/memory_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/threads/thread.h"

/* So much is allowed on trust before the kernel is asked again. */
#define UNMEASURED_BYTES (256 * KIB)

static struct memory_limits limits;
static int statm_fd = -1;
static atomic_size_t promised_bytes;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t measured_bytes, granted_bytes, wanted_bytes; /* under lock */

static size_t less(size_t bytes, size_t taken)
{
	return bytes - MIN(bytes, taken);
}

static void measure(void)
{
	char text[128] = "";
	const char *resident =
		pread(statm_fd, text, sizeof(text) - 1, 0) > 0 ? strchr(text, ' ') : NULL;

	if (!resident)
		return;
	measured_bytes = strtoul(resident, NULL, 10) * (size_t)getpagesize();
	granted_bytes = 0;
}

static size_t used_bytes(void)
{
	return measured_bytes + granted_bytes + promised_bytes;
}

int memory_budget_set(struct memory_limits new_limits)
{
	if (new_limits.detail_bytes && statm_fd < 0) {
		statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
		if (statm_fd < 0)
			return -errno;
	}
	limits = new_limits;
	memory_budget_measure_room();
	return 0;
}

bool memory_budget_is_limited(void)
{
	return limits.detail_bytes != 0;
}

size_t memory_budget_share(unsigned int one_in, size_t max_bytes)
{
	return memory_budget_is_limited() ? MIN(limits.shared_bytes / one_in, max_bytes)
					  : max_bytes;
}

bool memory_budget_allows(size_t bytes)
{
	if (!memory_budget_is_limited())
		return true;

	LOCK_SCOPE(&lock);
	if (bytes > less(UNMEASURED_BYTES, granted_bytes) ||
	    bytes > less(limits.detail_bytes, used_bytes()))
		measure();
	if (bytes <= less(limits.detail_bytes, used_bytes())) {
		granted_bytes += bytes;
		return true;
	}
	if (bytes < limits.shared_bytes)
		wanted_bytes = MAX(wanted_bytes, bytes);
	return false;
}

void memory_budget_promise(size_t *promise, size_t bytes)
{
	promised_bytes += bytes - *promise;
	*promise = bytes;
}

size_t memory_budget_room(void)
{
	if (!memory_budget_is_limited())
		return SIZE_MAX;

	LOCK_SCOPE(&lock);
	return less(limits.detail_bytes, used_bytes());
}

size_t memory_budget_measure_room(void)
{
	if (!memory_budget_is_limited())
		return SIZE_MAX;

	LOCK_SCOPE(&lock);
	measure();
	return less(limits.detail_bytes, used_bytes());
}

size_t memory_budget_event_excess(void)
{
	if (!memory_budget_is_limited())
		return 0;

	LOCK_SCOPE(&lock);
	/* What was just granted to another thread may not be resident yet. */
	size_t granted = granted_bytes;

	measure();
	granted_bytes = granted;
	return less(used_bytes(), limits.event_bytes);
}

size_t memory_budget_take_wanted(void)
{
	LOCK_SCOPE(&lock);
	size_t bytes = wanted_bytes;

	wanted_bytes = 0;
	return bytes;
}
