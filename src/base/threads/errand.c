#include "base/threads/errand.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/threads/thread.h"

struct errand {
	struct errand *next;
	clockid_t clock;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct errand *under_way;
static uint64_t ended_ns, other_ns;

void errand_run(void (*run)(void *argument), void *argument)
{
	struct errand errand;

	pthread_getcpuclockid(pthread_self(), &errand.clock);
	pthread_mutex_lock(&lock);
	errand.next = under_way;
	under_way = &errand;
	pthread_mutex_unlock(&lock);

	run(argument);

	LOCK_SCOPE(&lock);
	struct errand **link = &under_way;
	while (*link != &errand)
		link = &(*link)->next;
	*link = errand.next;
	ended_ns += clock_read_ns(errand.clock);
}

uint64_t errand_other_cpu_ns(void)
{
	LOCK_SCOPE(&lock);
	uint64_t errands_ns = ended_ns;

	for (const struct errand *errand = under_way; errand; errand = errand->next)
		errands_ns += clock_read_ns(errand->clock);

	uint64_t all_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	other_ns = MAX(other_ns, all_ns - MIN(all_ns, errands_ns));
	return other_ns;
}
