#include "capture/perf/supervisor.h"

#include "base/clock.h"
#include "base/log.h"
#include "capture/host/cpus.h"

/* An idle CPU counts no cycles, so a closer look at a quiet one is routine, and is kept rare. */
#define QUIET_LOOK_NS (3 * SUPERVISOR_INTERVAL_NS)
/* Silence is a fault once a CPU has worked this long, and long enough for this many samples. */
#define MIN_SILENT_WORK_NS (500 * NS_PER_MS)
#define MIN_MISSED_SAMPLES 20
#define NOTABLE_THROTTLING 0.01
#define MIN_RUNS_TO_TELL 100

struct watched_cpu {
	bool online;
	uint64_t runs;
	uint64_t looked_ns; /* when it last had a sample, or a closer look */
	bool is_quiet;
	uint64_t quiet_from_busy_ns;
};

struct supervisor {
	struct programs *programs;
	struct sampling *sampling;
	struct side_band *side_band;
	const struct cpu_choice *choice;
	int cpu_count;
	struct watched_cpu *cpus;
	bool *online;
	uint64_t *busy_ns;
	bool knows_busy; /* in this check */
	uint64_t last_check_ns;
	bool told_of_throttling;
};

struct supervisor *supervisor_new(struct programs *programs, struct sampling *sampling,
				  struct side_band *side_band, const struct cpu_choice *choice)
{
	struct supervisor *supervisor = xzalloc(sizeof(*supervisor));
	int count = cpus_possible();

	*supervisor = (struct supervisor){ .programs = programs,
					   .sampling = sampling,
					   .side_band = side_band,
					   .choice = choice,
					   .cpu_count = count,
					   .cpus = xcalloc(count, sizeof(*supervisor->cpus)),
					   .online = xcalloc(count, sizeof(*supervisor->online)),
					   .busy_ns = xcalloc(count, sizeof(*supervisor->busy_ns)),
					   .last_check_ns = clock_now_ns() };
	for (int cpu = 0; cpu < count; cpu++)
		supervisor->cpus[cpu].online = side_band_ring_fd(side_band, cpu) >= 0;
	return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
	free(supervisor->cpus);
	free(supervisor->online);
	free(supervisor->busy_ns);
	free(supervisor);
}

static void reopen(struct supervisor *supervisor, int cpu, struct event_list *events)
{
	struct error err;

	supervisor->cpus[cpu] = (struct watched_cpu){ .online = true, .looked_ns = clock_now_ns() };
	int rc = side_band_reopen(supervisor->side_band, cpu, events, &err);
	if (rc == 0)
		rc = sampling_reopen(supervisor->sampling, cpu, true, &err);
	vector_push(events, event_new_gap(supervisor->last_check_ns, clock_now_ns()));

	/* It may be on its way up or down. The next closer look tries again. */
	if (rc < 0)
		log_verbose("%s", err.text);
	else
		log_info("CPU %d has come online", cpu);
}

static bool has_worked_in_silence(struct supervisor *supervisor, int cpu)
{
	struct watched_cpu *watched = &supervisor->cpus[cpu];
	double expected_hz = sampling_expected_hz(supervisor->sampling, cpu);

	if (expected_hz == 0)
		return false;
	if (!supervisor->knows_busy)
		cpus_read_busy_times(supervisor->busy_ns, supervisor->cpu_count);
	supervisor->knows_busy = true;
	if (!watched->is_quiet)
		watched->quiet_from_busy_ns = supervisor->busy_ns[cpu];
	watched->is_quiet = true;

	uint64_t from_ns = MIN(watched->quiet_from_busy_ns, supervisor->busy_ns[cpu]);
	uint64_t work_ns = supervisor->busy_ns[cpu] - from_ns;
	return work_ns >= MIN_SILENT_WORK_NS &&
	       (double)work_ns / NS_PER_S * expected_hz >= MIN_MISSED_SAMPLES;
}

/* Returns whether the event has failed on this CPU. */
static bool check_cpu(struct supervisor *supervisor, int cpu, uint64_t now_ns,
		      struct event_list *events)
{
	struct watched_cpu *watched = &supervisor->cpus[cpu];
	uint64_t runs = programs_runs_on_cpu(supervisor->programs, cpu);

	if (!supervisor->online[cpu]) {
		watched->online = false;
	} else if (!watched->online) {
		reopen(supervisor, cpu, events);
	} else if (runs != watched->runs) {
		*watched =
			(struct watched_cpu){ .online = true, .runs = runs, .looked_ns = now_ns };
	} else if (now_ns >= watched->looked_ns + QUIET_LOOK_NS &&
		   !cpu_choice_spares(supervisor->choice, cpu)) {
		watched->looked_ns = now_ns;
		/* It can go and come back between two checks. */
		if (side_band_is_alive(supervisor->side_band, cpu))
			return has_worked_in_silence(supervisor, cpu);
		reopen(supervisor, cpu, events);
	}
	return false;
}

struct throttling supervisor_throttling(const struct supervisor *supervisor)
{
	return (struct throttling){
		.ns = side_band_throttled_ns(supervisor->side_band),
		.task_runs = programs_total_counters(supervisor->programs).task_runs,
	};
}

double supervisor_share_throttled(const struct supervisor *supervisor, struct throttling from,
				  struct throttling to)
{
	double missed =
		(double)(to.ns - from.ns) / NS_PER_S * sampling_nominal_hz(supervisor->sampling);
	double runs = (double)(to.task_runs - from.task_runs);
	double share = missed > 0 && runs > 0 ? missed / (missed + runs) : 0;

	return share >= NOTABLE_THROTTLING ? share : 0;
}

static void tell_of_throttling(struct supervisor *supervisor)
{
	struct throttling now = supervisor_throttling(supervisor);

	if (supervisor->told_of_throttling || now.task_runs < MIN_RUNS_TO_TELL ||
	    supervisor_share_throttled(supervisor, (struct throttling){ 0 }, now) == 0)
		return;
	log_warning(
		"the kernel is throttling %s, so busy CPUs get too few samples; lower the rate, or raise kernel.perf_event_max_sample_rate",
		sampling_event_name(supervisor->sampling));
	supervisor->told_of_throttling = true;
}

int supervisor_check(struct supervisor *supervisor, struct event_list *events, struct error *err)
{
	uint64_t now_ns = clock_now_ns();
	int silent_cpu = -1;

	supervisor->knows_busy = false;
	cpus_read_online(supervisor->online, supervisor->cpu_count);
	for (int cpu = 0; cpu < supervisor->cpu_count; cpu++) {
		if (check_cpu(supervisor, cpu, now_ns, events))
			silent_cpu = cpu;
	}
	supervisor->last_check_ns = now_ns;

	tell_of_throttling(supervisor);
	if (silent_cpu < 0)
		return 0;

	for (int cpu = 0; cpu < supervisor->cpu_count; cpu++)
		supervisor->cpus[cpu].is_quiet = false;
	return sampling_fail_over(supervisor->sampling, silent_cpu, err);
}
