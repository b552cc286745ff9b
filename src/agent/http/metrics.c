#include "agent/http/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/version.h"

struct writer {
	struct evbuffer *out;
	const char *name; /* of the metric in hand */
};

static void begin(struct writer *writer, const char *name, const char *help)
{
	const char *ending = strrchr(name, '_');
	bool is_counter = ending && strcmp(ending, "_total") == 0;

	writer->name = name;
	evbuffer_add_printf(writer->out, "# HELP hostprof_%s %s\n# TYPE hostprof_%s %s\n", name,
			    help, name, is_counter ? "counter" : "gauge");
}

static void put_label_value(struct evbuffer *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
			evbuffer_add_printf(out, "%%%02X", *at);
		else
			evbuffer_add(out, at, 1);
	}
}

/* labels has keys and values in turn, and ends in NULL. */
static void put(struct writer *writer, const char *const *labels, double value)
{
	evbuffer_add_printf(writer->out, "hostprof_%s", writer->name);
	for (size_t i = 0; labels[i]; i += 2) {
		evbuffer_add_printf(writer->out, "%c%s=\"", i ? ',' : '{', labels[i]);
		put_label_value(writer->out, labels[i + 1]);
		evbuffer_add_printf(writer->out, "\"%s", labels[i + 2] ? "" : "}");
	}
	evbuffer_add_printf(writer->out, " %.15g\n", value);
}

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void single(struct writer *writer, const char *name, double value, const char *help)
{
	begin(writer, name, help);
	put(writer, LABELS(NULL), value);
}

static double seconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_S;
}

static void write_account(struct writer *writer, const struct account *account)
{
	single(writer, "samples_taken_total", (double)account->taken,
	       "Samples that passed the filters.");
	single(writer, "samples_written_total", (double)account->written,
	       "Samples that are in a profile.");
	single(writer, "samples_complete_total", (double)account->complete,
	       "Written samples that lack no outer frames.");
	single(writer, "samples_guessed_total", (double)account->guessed,
	       "Written samples that needed a step without unwind data.");
	single(writer, "samples_named_total", (double)account->named,
	       "Written samples in which every frame has a name.");

	begin(writer, "samples_lost_total", "Samples that were taken, and are in no profile.");
#define X(id, key, advice) put(writer, LABELS("reason", key), (double)account->lost[LOSS_##id]);
	FOR_EACH_LOSS(X)
#undef X
	begin(writer, "samples_truncated_total", "Written samples that lack outer frames.");
#define X(id, key, advice) \
	put(writer, LABELS("reason", key), (double)account->truncated[TRUNCATION_##id]);
	FOR_EACH_TRUNCATION(X)
#undef X
}

static void write_status(struct writer *writer, const struct agent_status *status)
{
	begin(writer, "info", "The version, the mode, and the event that is sampled.");
	put(writer,
	    LABELS("version", HOSTPROF_VERSION, "mode", status->mode ? status->mode : "", "event",
		   status->event ? status->event : ""),
	    1);
	single(writer, "sampling", agent_status_is_sampling(status),
	       "1 while samples are being taken and unwound, as /healthz says.");
	single(writer, "sampling_frequency_hertz", status->frequency_hz,
	       "The rate on each CPU, after --max-cpu.");
	single(writer, "sample_weight", (double)status->sample_weight,
	       "What one sample counts for: above 1 while the rate is lowered.");
	single(writer, "intervals_total", (double)status->intervals, "Intervals that have ended.");
	single(writer, "files_written_total", (double)status->writes.written,
	       "Profiles written to disk.");
	single(writer, "write_failures_total", (double)status->writes.failed,
	       "Profiles that could not be written to disk.");
	single(writer, "files_skipped_total", (double)status->writes.skipped,
	       "Of those, the profiles that were left out so that the disk keeps free space.");
	single(writer, "write_blocked_seconds", seconds(status->writes.blocked_ns),
	       "How long the oldest unfinished write of a profile has taken so far.");
	single(writer, "start_time_seconds", seconds(status->start_unix_ns),
	       "When the agent started, since the Unix epoch.");
	single(writer, "cpu_seconds_total", seconds(status->cpu_ns),
	       "CPU time of the agent's process.");
	single(writer, "memory_bytes", (double)status->memory_bytes,
	       "Resident memory plus BPF maps.");
	single(writer, "memory_peak_bytes", (double)status->peak_memory_bytes,
	       "The most that resident memory plus BPF maps has been.");
}

#define PUSH_FIELD(member) offsetof(struct push_stats, member)

static const struct push_metric {
	const char *name;
	size_t offset; /* of a uint64_t */
	double divisor;
	const char *help;
} push_metrics[] = {
	{ "push_sent_parts_total", PUSH_FIELD(sent_parts), 1,
	  "Parts of profiles that the server has taken." },
	{ "push_sent_bytes_total", PUSH_FIELD(sent_bytes), 1, "Bytes that the server has taken." },
	{ "push_failed_requests_total", PUSH_FIELD(failed_requests), 1, "Requests that failed." },
	{ "push_waiting_parts", PUSH_FIELD(waiting_parts), 1, "Parts that are yet to be sent." },
	{ "push_waiting_bytes", PUSH_FIELD(waiting_bytes), 1, "Bytes that are yet to be sent." },
	{ "push_spool_write_failures_total", PUSH_FIELD(spool_write_failures), 1,
	  "Parts that could not be written to the spool's directory." },
	{ "push_last_success_timestamp_seconds", PUSH_FIELD(last_success_unix_ns), NS_PER_S,
	  "When the server last took a part, since the Unix epoch; or 0." },
};

static void write_pushes(struct writer *writer, struct pusher *pusher)
{
	struct push_stats targets[PUSH_MAX_TARGETS];
	size_t count = pusher_target_count(pusher);

	for (size_t i = 0; i < count; i++)
		targets[i] = pusher_stats(pusher, i);
	for (size_t m = 0; m < ARRAY_SIZE(push_metrics); m++) {
		const struct push_metric *metric = &push_metrics[m];

		begin(writer, metric->name, metric->help);
		for (size_t i = 0; i < count; i++) {
			uint64_t value;

			memcpy(&value, (const char *)&targets[i] + metric->offset, sizeof(value));
			put(writer, LABELS("protocol", targets[i].protocol, "url", targets[i].url),
			    (double)value / metric->divisor);
		}
	}

	begin(writer, "push_dropped_parts_total", "Parts that will never be sent.");
	for (size_t i = 0; i < count; i++) {
		for (enum push_drop reason = 0; reason < PUSH_DROP_COUNT; reason++)
			put(writer,
			    LABELS("protocol", targets[i].protocol, "url", targets[i].url, "reason",
				   push_drop_name(reason)),
			    (double)targets[i].dropped_parts[reason]);
	}
}

void metrics_write(const struct agent_status *status, struct pusher *pusher, struct evbuffer *out)
{
	struct writer writer = { .out = out };

	write_status(&writer, status);
	write_account(&writer, &status->samples);
	if (pusher)
		write_pushes(&writer, pusher);
}

static void put_of_cgroup(struct writer *writer, const struct over_quota *entry, double value)
{
	put(writer,
	    LABELS("cgroup", entry->cgroup, "unit", entry->unit ?: "", "container_name",
		   entry->container_name ?: "", "pod_namespace", entry->pod_namespace ?: "",
		   "pod_name", entry->pod ?: ""),
	    value);
}

void metrics_write_withheld(const struct withheld_cpu *withheld, struct evbuffer *out)
{
	struct writer writer = { .out = out };

	single(&writer, "host_steal_seconds_total", seconds(withheld->steal_ns),
	       "Time of the host's CPUs that the hypervisor gave to others.");
	single(&writer, "host_cpu_seconds_total", seconds(withheld->host_cpu_ns),
	       "All time of the host's CPUs, busy, idle or stolen.");
	begin(&writer, "over_quota_seconds_total",
	      "For how long its CPU quota held back a sampled cgroup, summed over the CPUs.");
	vector_for_each(entry, &withheld->over_quota)
		put_of_cgroup(&writer, entry, seconds(entry->over_quota_ns));
	begin(&writer, "over_quota_periods_total", "Periods in which it used up its quota.");
	vector_for_each(entry, &withheld->over_quota)
		put_of_cgroup(&writer, entry, (double)entry->periods_over_quota);
	begin(&writer, "quota_periods_total", "Periods of its quota in which it had work.");
	vector_for_each(entry, &withheld->over_quota)
		put_of_cgroup(&writer, entry, (double)entry->periods);
	begin(&writer, "quota_cpus", "Its quota, when it was last held back.");
	vector_for_each(entry, &withheld->over_quota)
		put_of_cgroup(&writer, entry, entry->quota_cpus);
}
