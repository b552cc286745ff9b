#include "capture/perf/sampling.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/io/small_file.h"
#include "base/log.h"
#include "capture/host/cpus.h"
#include "capture/perf/event_probe.h"
#include "capture/perf/perf_event.h"
#include "capture/probes/probe_event.h"
#include "capture/probes/syscalls.h"

#define MAX_FAILOVER_WARNINGS 4
/* By then, what a sample has held up on other CPUs runs as before. */
#define MAX_STAGGER_NS (250 * NS_PER_US)

/* Only a clock gives CPU time: how fast cycles run changes with the core, its load and its heat. */
static const char *const default_events[] = { "cpu-clock", "task-clock", "cycles" };

struct candidate {
	struct event_kind kind;
	const char *result; /* NULL until it has been tried */
};

struct sampling {
	const struct capture_options *options;
	const struct cpu_choice *cpus;
	VECTOR(struct candidate) candidates;
	struct programs *programs;
	const struct side_band *side_band;
	_Atomic(struct candidate *) chosen;
	uint64_t events_per_second; /* of the chosen one on a busy CPU, or 0 */
	unsigned int failovers, changes_of_measure;
	_Atomic(uint64_t) frequency_hz; /* 0 while the options' period is in use */
	struct sampling_rate rate; /* at a weight of 1 */
	uint32_t weight;
	int cpu_count;
	int *fds; /* by CPU; -1 where there is none */
};

static int check_cpus(const struct capture_filter *filter, struct error *err)
{
	for (size_t i = 0; i < filter->cpu_count; i++) {
		if (filter->cpus[i] >= (uint32_t)cpus_possible() ||
		    !cpus_is_online((int)filter->cpus[i]))
			return error_usage(
				err, -ENODEV,
				"CPU %u is not online; /sys/devices/system/cpu/online lists those that are",
				filter->cpus[i]);
	}
	return 0;
}

const char *const *sampling_event_names(const struct capture_options *options, size_t *count)
{
	*count = options->event_count ? options->event_count : ARRAY_SIZE(default_events);
	return options->event_count ? options->events : default_events;
}

static int explain_unknown(const char *name, struct error *err)
{
	struct nearest nearest = { .wanted = name };

	if (syscalls_number(name) >= 0)
		return error_usage(err, -EINVAL,
				   "unknown event '%s'; for the system call, use syscall:%s", name,
				   name);
	error_usage(
		err, -EINVAL,
		"unknown event '%s'; use perf's name for a hardware or software event, such as cycles, cpu-clock or page-faults, or one such as syscall:fsync",
		name);
	event_kind_list(&nearest);
	return nearest_advise(&nearest, err, -EINVAL);
}

int sampling_new(const struct capture_options *options, const struct cpu_choice *cpus,
		 struct sampling **out, struct error *err)
{
	AUTO(sampling_free) struct sampling *sampling = xzalloc(sizeof(*sampling));
	size_t count;
	const char *const *names = sampling_event_names(options, &count);

	for (size_t i = 0; i < count && !probe_event_in(options); i++) {
		struct candidate candidate = { 0 };

		if (!event_kind_find(names[i], &candidate.kind))
			return explain_unknown(names[i], err);
		vector_push(&sampling->candidates, candidate);
	}

	int rc = check_cpus(&options->filter, err);
	if (rc < 0)
		return rc;

	sampling->options = options;
	sampling->cpus = cpus;
	sampling->weight = 1;
	sampling->cpu_count = cpus_possible();
	sampling->fds = xcalloc(sampling->cpu_count, sizeof(*sampling->fds));
	memset(sampling->fds, -1, sampling->cpu_count * sizeof(*sampling->fds));
	*out = TAKE(sampling);
	return 0;
}

static void close_events(struct sampling *sampling)
{
	for (int cpu = 0; cpu < sampling->cpu_count; cpu++) {
		if (sampling->fds[cpu] >= 0)
			close(TAKE_FD(sampling->fds[cpu]));
	}
}

void sampling_free(struct sampling *sampling)
{
	close_events(sampling);
	free(sampling->fds);
	vector_done(&sampling->candidates);
	free(sampling);
}

static int open_events(struct sampling *sampling, const struct event_kind *kind, int program_fd)
{
	int rc = -ENODEV;

	for (int cpu = 0; cpu < sampling->cpu_count; cpu++) {
		if (!sampling->cpus->is_chosen[cpu])
			continue;

		int fd = perf_event_open_sampling(kind, sampling->rate, cpu, program_fd);
		if (fd < 0 && !cpus_is_online(cpu))
			continue;
		if (fd < 0) {
			close_events(sampling);
			return fd;
		}
		sampling->fds[cpu] = fd;
		rc = 0;
	}
	return rc;
}

/* A fixed period wherever one can be had, so that every sample weighs the same. */
static struct sampling_rate rate_for(const struct sampling *sampling, const struct event_kind *kind,
				     uint64_t events_per_second)
{
	uint64_t frequency_hz = sampling->frequency_hz;

	if (!frequency_hz)
		return (struct sampling_rate){ .period = sampling->options->period };
	if (kind->pace == PACE_CLOCK)
		return (struct sampling_rate){ .period = NS_PER_S / frequency_hz };
	if (kind->pace == PACE_STEADY && events_per_second >= frequency_hz)
		return (struct sampling_rate){ .period = events_per_second / frequency_hz };
	return (struct sampling_rate){ .frequency_hz = frequency_hz };
}

static bool try_event(struct sampling *sampling, struct candidate *candidate,
		      const struct programs *programs)
{
	bool verify = !sampling->options->skip_verification;
	struct probe_result probe = { 0 };

	if (verify || candidate->kind.pace == PACE_STEADY)
		probe = event_probe(&candidate->kind, programs);
	/* In a list, the next one is what was asked for in that case. */
	if (probe.failure && sampling->candidates.count == 1 &&
	    event_kind_may_be_rare(&candidate->kind))
		verify = false;
	if (verify && probe.failure) {
		candidate->result = probe.failure;
		return false;
	}

	sampling->rate = rate_for(sampling, &candidate->kind, probe.events_per_second);
	sampling->events_per_second =
		candidate->kind.pace == PACE_CLOCK ? NS_PER_S : probe.events_per_second;
	int rc = open_events(sampling, &candidate->kind, programs_sampler_fd(programs));
	if (rc < 0)
		candidate->result = perf_event_explain(rc);
	else
		candidate->result = verify ? "ok" : "not verified";
	return rc == 0;
}

uint64_t sampling_allowed_hz(uint64_t frequency_hz)
{
	uint64_t limit = small_file_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);

	return limit ? MIN(frequency_hz, limit) : frequency_hz;
}

static uint64_t allowed_frequency(uint64_t frequency_hz)
{
	uint64_t limit = sampling_allowed_hz(frequency_hz);

	if (limit == frequency_hz)
		return frequency_hz;
	log_warning("sampling at %" PRIu64 " Hz, not %" PRIu64
		    ": kernel.perf_event_max_sample_rate allows no more",
		    limit, frequency_hz);
	return limit;
}

static int explain_failure(const struct sampling *sampling, struct error *err)
{
	char results[512] = "";
	bool tried_clock = false, refused = false;

	vector_for_each(candidate, &sampling->candidates) {
		size_t len = strlen(results);

		snprintf(results + len, sizeof(results) - len, "%s%s: %s", len ? "; " : "",
			 candidate->kind.name, candidate->result);
		tried_clock |= candidate->kind.pace == PACE_CLOCK;
		refused |= strcmp(candidate->result, perf_event_explain(-EPERM)) == 0;
	}

	const char *remedy = "try -e cpu-clock, or --no-verify for an event that is merely rare";
	if (refused)
		remedy = perf_event_refusal_remedy();
	else if (tried_clock)
		remedy = "the kernel needs working perf events and high-resolution timers";
	return error_unfit(err, -ENODEV, "no event delivers samples (%s); %s", results, remedy);
}

int sampling_choose_event(struct sampling *sampling, struct programs *programs, struct error *err)
{
	sampling->programs = programs;
	if (sampling->options->mode == MODE_OFF_CPU) {
		sampling->frequency_hz = sampling->options->frequency_hz;
		return 0;
	}
	if (probe_event_in(sampling->options)) {
		sampling->rate.period = sampling->options->period;
		return 0;
	}
	if (!sampling->options->period)
		sampling->frequency_hz = allowed_frequency(sampling->options->frequency_hz);

	vector_for_each(candidate, &sampling->candidates) {
		bool works = try_event(sampling, candidate, programs);

		log_verbose("event %s: %s", candidate->kind.name, candidate->result);
		if (works) {
			sampling->chosen = candidate;
			return 0;
		}
	}
	return explain_failure(sampling, err);
}

static void apply_weight(const struct sampling *sampling, int fd)
{
	uint64_t value = sampling->rate.period
				 ? sampling->rate.period * sampling->weight
				 : MAX(1, (sampling->rate.frequency_hz + sampling->weight / 2) /
						  sampling->weight);

	ioctl(fd, PERF_EVENT_IOC_PERIOD, &value);
}

static double full_rate_hz(const struct sampling *sampling)
{
	if (!sampling->chosen)
		return 0;
	if (sampling->frequency_hz)
		return (double)sampling->frequency_hz;
	if (sampling->chosen->kind.pace == PACE_IRREGULAR)
		return 0;
	return (double)sampling->events_per_second / (double)sampling->rate.period;
}

/*
 * Events that start together fire together. Each sample would then see what the one before it has
 * caused: a server that is idle, because its client was just interrupted. So they start in turn.
 * This spins, since on a busy host each sleep could take far longer. It takes half a period in all
 * at most, so that a change of weight is complete before the first event fires again.
 */
static void stagger_next_event(const struct sampling *sampling)
{
	double all_cpus_hz = 0;

	for (int cpu = 0; cpu < sampling->cpu_count; cpu++)
		all_cpus_hz += sampling->fds[cpu] >= 0 ? full_rate_hz(sampling) : 0;
	if (all_cpus_hz == 0)
		return;

	uint64_t turn_ns =
		clock_now_ns() + (uint64_t)MIN(NS_PER_S / all_cpus_hz / 2, MAX_STAGGER_NS);
	while (clock_now_ns() < turn_ns)
		continue;
}

void sampling_set_weight(struct sampling *sampling, uint32_t weight)
{
	sampling->weight = weight;
	for (int cpu = 0; cpu < sampling->cpu_count; cpu++) {
		if (sampling->fds[cpu] < 0)
			continue;
		/* A new period starts the timer again. */
		apply_weight(sampling, sampling->fds[cpu]);
		stagger_next_event(sampling);
	}
}

static int enable_on_cpu(const struct sampling *sampling, int cpu, struct error *err)
{
	int fd = sampling->fds[cpu];

	if (fd < 0)
		return 0;
	if (sampling->weight > 1)
		apply_weight(sampling, fd);
	/* If this fails, only throttling goes unnoticed. */
	ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, side_band_ring_fd(sampling->side_band, cpu));
	if (ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return error_sys(err, -errno, "start %s on CPU %d", sampling_event_name(sampling),
				 cpu);
	stagger_next_event(sampling);
	return 0;
}

int sampling_enable(struct sampling *sampling, const struct side_band *side_band, struct error *err)
{
	int rc = 0;

	sampling->side_band = side_band;
	programs_set_recording(sampling->programs, true);
	for (int cpu = 0; cpu < sampling->cpu_count && rc == 0; cpu++)
		rc = enable_on_cpu(sampling, cpu, err);
	return rc;
}

int sampling_reopen(struct sampling *sampling, int cpu, bool enables, struct error *err)
{
	if (!sampling->chosen || !sampling->cpus->is_chosen[cpu])
		return 0;
	if (sampling->fds[cpu] >= 0)
		close(TAKE_FD(sampling->fds[cpu]));

	int fd = perf_event_open_sampling(&sampling->chosen->kind, sampling->rate, cpu,
					  programs_sampler_fd(sampling->programs));
	if (fd < 0)
		return error_sys(err, fd, "open %s on CPU %d", sampling_event_name(sampling), cpu);
	sampling->fds[cpu] = fd;
	return enables ? enable_on_cpu(sampling, cpu, err) : 0;
}

double sampling_nominal_hz(const struct sampling *sampling)
{
	return full_rate_hz(sampling) / sampling->weight;
}

double sampling_expected_hz(const struct sampling *sampling, int cpu)
{
	if (!sampling->chosen || sampling->options->skip_verification ||
	    sampling->chosen->kind.pace == PACE_IRREGULAR || !sampling->cpus->is_chosen[cpu])
		return 0;
	return sampling_nominal_hz(sampling);
}

/* The silent one comes last, since opening it again may be all that it needs. */
static struct candidate *find_successor(struct sampling *sampling, struct candidate *silent)
{
	vector_for_each(candidate, &sampling->candidates) {
		if (candidate > silent && candidate->kind.pace != PACE_IRREGULAR &&
		    try_event(sampling, candidate, sampling->programs))
			return candidate;
	}
	return try_event(sampling, silent, sampling->programs) ? silent : NULL;
}

int sampling_fail_over(struct sampling *sampling, int silent_cpu, struct error *err)
{
	struct candidate *silent = sampling->chosen;

	/* A period of one event means nothing for another, so go on at the rate that it gave. */
	sampling->frequency_hz = MAX(1, (uint64_t)(full_rate_hz(sampling) + 0.5));
	silent->result = "stopped delivering samples";
	close_events(sampling);
	/* The probe's samples must not get into the profile. */
	programs_set_recording(sampling->programs, false);

	struct candidate *successor = find_successor(sampling, silent);
	if (!successor)
		return error_set(
			err, -ENODEV,
			"%s stopped delivering samples on CPU %d, and no other event in the list works; try -e cpu-clock",
			silent->kind.name, silent_cpu);
	sampling->chosen = successor;
	if (silent->kind.pace != PACE_CLOCK || successor->kind.pace != PACE_CLOCK)
		sampling->changes_of_measure++;
	if (++sampling->failovers <= MAX_FAILOVER_WARNINGS)
		log_warning(
			"%s stopped delivering samples on CPU %d while it was busy; going on with %s at the same rate, after a second or two without",
			silent->kind.name, silent_cpu, successor->kind.name);
	return sampling_enable(sampling, sampling->side_band, err);
}

void sampling_disable(struct sampling *sampling)
{
	programs_set_recording(sampling->programs, false);
	for (int cpu = 0; cpu < sampling->cpu_count; cpu++) {
		if (sampling->fds[cpu] >= 0)
			ioctl(sampling->fds[cpu], PERF_EVENT_IOC_DISABLE, 0);
	}
}

const char *sampling_event_name(const struct sampling *sampling)
{
	const struct candidate *chosen = sampling->chosen;

	return chosen ? chosen->kind.name : probe_event_in(sampling->options) ?: "sched_switch";
}

uint64_t sampling_frequency_hz(const struct sampling *sampling)
{
	return sampling->frequency_hz;
}

uint64_t sampling_period(const struct sampling *sampling)
{
	return sampling->rate.period;
}

unsigned int sampling_changes_of_measure(const struct sampling *sampling)
{
	return sampling->changes_of_measure;
}

void sampling_list_attempts(const struct sampling *sampling, struct summary *summary)
{
	vector_for_each(candidate, &sampling->candidates) {
		if (candidate->result)
			vector_push(&summary->events_tried,
				    (struct summary_attempt){ xstrdup(candidate->kind.name),
							      xstrdup(candidate->result) });
	}
}
