#include "recorder/pressure_gauge.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/threads/urgency.h"
#include "capture/host/cpus.h"

#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
#define STARVED_NS (5 * NS_PER_S)
/* With so many others, a thread gets about what ours need. */
#define CROWD_PER_CPU 16

static bool is_crowded(void)
{
	return cpus_count_threads().runnable >
	       CROWD_PER_CPU * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

void pressure_gauge_check(struct pressure_gauge *gauge, bool is_behind, bool reads_live_memory)
{
	uint64_t now_ns = clock_now_ns();
	bool is_due = now_ns >= gauge->next_look_ns;

	if (is_due)
		gauge->next_look_ns = now_ns + LOOK_INTERVAL_NS;
	if (is_behind || (is_due && is_crowded()))
		gauge->starved_until_ns = now_ns + STARVED_NS;
	if (now_ns < gauge->starved_until_ns)
		urgency_set_pressure(PRESSURE_STARVATION);
	else
		urgency_set_pressure(reads_live_memory ? PRESSURE_LIVE_MEMORY : PRESSURE_NONE);
}
