#include "capture/perf/event_probe.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/perf/perf_event.h"

/* More than one: some broken PMUs interrupt once and never again. */
#define RUNS_NEEDED 3
#define MAX_LOAD_NS (50 * NS_PER_MS)
/* A clock is the last resort, and a starved VM gets its timer interrupts late. */
#define MAX_CLOCK_LOAD_NS (2 * NS_PER_S)
#define CALIBRATION_NS (10 * NS_PER_MS)
#define TOUCHED_BYTES (256 * KIB)
#define MAX_CPUS 8192

struct reading {
	uint64_t count, running_ns;
};

static uint64_t probe_period(const struct event_kind *kind)
{
	if (kind->pace == PACE_CLOCK)
		return 200 * NS_PER_US;
	if (kind->pace == PACE_STEADY)
		return 500000;
	return kind->type == PERF_TYPE_SOFTWARE ? 1 : 1000;
}

static void compute(void)
{
	volatile uint64_t state = 1;

	for (int i = 0; i < 20000; i++)
		state = state * 6364136223846793005U + 1;
}

/* Causes page faults, cache and TLB misses, and a context switch. */
static void stir(void)
{
	volatile char *fresh = mmap(NULL, TOUCHED_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (fresh != MAP_FAILED) {
		for (size_t at = 0; at < TOUCHED_BYTES; at += 64)
			fresh[at] = 1;
		munmap((void *)fresh, TOUCHED_BYTES);
	}
	usleep(10);
}

static bool delivers_under_load(const struct event_kind *kind, const struct programs *programs,
				int cpu)
{
	uint64_t runs_before = programs_runs_on_cpu(programs, cpu);
	/* CPU time, so that a busy host gives the event the same chance as an idle one. */
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t max_ns = kind->pace == PACE_CLOCK ? MAX_CLOCK_LOAD_NS : MAX_LOAD_NS;

	for (;;) {
		compute();
		if (kind->pace == PACE_IRREGULAR)
			stir();

		uint64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
		bool delivered = programs_runs_on_cpu(programs, cpu) - runs_before >= RUNS_NEEDED;
		if (delivered ? kind->pace != PACE_STEADY || spent_ns >= CALIBRATION_NS
			      : spent_ns >= max_ns)
			return delivered;
	}
}

static struct probe_result probe_on_cpu(const struct event_kind *kind,
					const struct programs *programs, int cpu)
{
	struct sampling_rate rate = { .period = probe_period(kind) };

	AUTO(close)
	int fd = perf_event_open_sampling(kind, rate, cpu, programs_sampler_fd(programs));
	if (fd < 0)
		return (struct probe_result){ .failure = perf_event_explain(fd) };
	if (ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return (struct probe_result){ .failure = perf_event_explain(-errno) };

	struct probe_result result = { 0 };
	struct reading reading;
	bool delivered = delivers_under_load(kind, programs, cpu);

	/* A pinned event that got no counter reads as empty. */
	if (read(fd, &reading, sizeof(reading)) != sizeof(reading))
		return (struct probe_result){ .failure = "no counter is free" };
	if (reading.running_ns)
		result.events_per_second =
			(uint64_t)((double)reading.count * NS_PER_S / (double)reading.running_ns);
	if (!delivered)
		result.failure = reading.count ? "counts, but delivers no samples"
					       : "opens, but delivers no samples";
	return result;
}

struct probe_result event_probe(const struct event_kind *kind, const struct programs *programs)
{
	cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE], only[MAX_CPUS / CPU_SETSIZE];
	int cpu = sched_getcpu();

	if (cpu < 0)
		cpu = 0;
	CPU_ZERO_S(sizeof(only), only);
	CPU_SET_S(cpu, sizeof(only), only);
	bool pinned = sched_getaffinity(0, sizeof(allowed), allowed) == 0 &&
		      sched_setaffinity(0, sizeof(only), only) == 0;

	struct probe_result result = probe_on_cpu(kind, programs, cpu);
	if (pinned)
		sched_setaffinity(0, sizeof(allowed), allowed);
	return result;
}
