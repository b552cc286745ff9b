#include "format/summary_json.h"

#include <jansson.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/signal_name.h"
#include "base/utf8.h"

/* Rises only if a key goes or changes its meaning. */
#define FORMAT_VERSION 1

static json_t *new_text(const char *text)
{
	AUTO(free) char *printable = text ? xstrdup(text) : NULL;

	if (printable)
		utf8_make_printable(printable, strlen(printable));
	return printable ? json_string(printable) : json_null();
}

static void set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, new_text(text));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

static void set_count_or_null(json_t *object, const char *key, uint64_t count)
{
	if (count)
		set_count(object, key, count);
	else
		json_object_set_new(object, key, json_null());
}

static void set_seconds(json_t *object, const char *key, uint64_t ns)
{
	uint64_t us = ns / NS_PER_US;

	json_object_set_new(object, key, json_real((double)us / 1e6));
}

/* Returns child, which the parent now owns. */
static json_t *set_child(json_t *parent, const char *key, json_t *child)
{
	json_object_set_new(parent, key, child);
	return child;
}

static json_t *append_object(json_t *array)
{
	json_t *object = json_object();

	json_array_append_new(array, object);
	return object;
}

static void add_attempts(json_t *array, const struct summary *summary)
{
	vector_for_each(attempt, &summary->events_tried) {
		json_t *object = append_object(array);

		set_text(object, "event", attempt->event);
		set_text(object, "result", attempt->result);
	}
}

static void add_account(json_t *object, const struct account *account)
{
	set_count(object, "taken", account->taken);
	set_count(object, "written", account->written);
	set_count(object, "complete", account->complete);
	set_count(object, "guessed", account->guessed);
	set_count(object, "named", account->named);

	json_t *lost = set_child(object, "lost", json_object());
#define X(name, key, advice) set_count(lost, key, account->lost[LOSS_##name]);
	FOR_EACH_LOSS(X)
#undef X

	json_t *truncated = set_child(object, "truncated", json_object());
#define X(name, key, advice) set_count(truncated, key, account->truncated[TRUNCATION_##name]);
	FOR_EACH_TRUNCATION(X)
#undef X
}

static void add_time(json_t *root, const struct summary *summary)
{
	const struct summary_time *time = &summary->time;

	if (!quantity_has_waits(summary->quantity)) {
		json_object_set_new(root, "time", json_null());
		return;
	}

	json_t *object = set_child(root, "time", json_object());
	if (summary->quantity == QUANTITY_WALL_TIME)
		set_seconds(object, "on_cpu_s", time->on_cpu_us * NS_PER_US);
	else
		json_object_set_new(object, "on_cpu_s", json_null());
	set_seconds(object, "sleep_s", time->sleep_us * NS_PER_US);
	set_seconds(object, "io_wait_s", time->io_wait_us * NS_PER_US);
	set_seconds(object, "runnable_s", time->runnable_us * NS_PER_US);
	set_seconds(object, "over_quota_s", time->over_quota_us * NS_PER_US);
	set_seconds(object, "lost_s", time->lost_us * NS_PER_US);
}

static void add_over_quota(json_t *object, const struct over_quota *entry)
{
	set_text(object, "cgroup", entry->cgroup);
	set_text(object, "unit", entry->unit);
	set_text(object, "container", entry->container);
	set_text(object, "container_name", entry->container_name);
	set_text(object, "namespace", entry->pod_namespace);
	set_text(object, "pod", entry->pod);

	json_t *below = set_child(object, "containers_below", json_array());
	vector_for_each(name, &entry->containers_below)
		json_array_append_new(below, new_text(*name));
	set_seconds(object, "over_quota_s", entry->over_quota_ns);
	set_count(object, "periods", entry->periods);
	set_count(object, "periods_over_quota", entry->periods_over_quota);
	set_child(object, "quota_cpus",
		  entry->quota_cpus > 0 ? json_real(entry->quota_cpus) : json_null());
}

static void add_withheld(json_t *root, const struct withheld_cpu *withheld)
{
	json_t *array =
		set_child(root, "over_quota", withheld->knows_quotas ? json_array() : json_null());

	vector_for_each(entry, &withheld->over_quota)
		add_over_quota(append_object(array), entry);
	set_count(root, "over_quota_left_out", withheld->over_quota_left_out);
	if (!withheld->host_cpu_ns) {
		set_child(root, "steal_s", json_null());
		set_child(root, "steal_share", json_null());
		return;
	}
	set_seconds(root, "steal_s", withheld->steal_ns);
	set_child(root, "steal_share",
		  json_real((double)withheld->steal_ns / (double)withheld->host_cpu_ns));
}

static void add_calls(json_t *root, const struct summary_calls *calls)
{
	json_t *object = set_child(root, "calls", calls->are_counted ? json_object() : json_null());

	if (!calls->are_counted)
		return;
	set_count(object, "total", calls->total);
	set_count(object, "thinned_samples", calls->thinned_samples);
	set_count(object, "missed", calls->missed);
	set_count(object, "late_uprobes", calls->late_uprobes);
}

static void add_heap(json_t *root, const struct summary *summary)
{
	bool has_heap = summary->quantity == QUANTITY_HEAP;
	json_t *object = set_child(root, "heap", has_heap ? json_object() : json_null());

	if (!has_heap)
		return;
	set_count(object, "inuse_bytes", summary->heap.in_use.bytes);
	set_count(object, "inuse_objects", summary->heap.in_use.objects);
	set_count(object, "alloc_bytes", summary->heap.allocated.bytes);
	set_count(object, "alloc_objects", summary->heap.allocated.objects);
	set_count(object, "calls", summary->calls.of_allocators);
	set_count(object, "thinned_samples", summary->calls.thinned_samples);
	set_count(object, "missed", summary->calls.missed);
	set_count(object, "late_uprobes", summary->calls.late_uprobes);
	set_count(object, "go_processes", summary->heap.go_processes);
	set_count(object, "go_without_profiler", summary->heap.go_without_profiler);
	set_count(object, "go_unread", summary->heap.go_unread);
	set_count(object, "go_unjudged_bytes", summary->heap.go_unjudged_bytes);
}

static void add_processes(json_t *array, const struct summary *summary)
{
	vector_for_each(process, &summary->processes) {
		json_t *object = append_object(array);

		set_count(object, "pid", (uint64_t)process->pid);
		set_text(object, "comm", process->comm);
		set_text(object, "exe", process->exe);
		set_text(object, "build_id", process->build_id);
		set_text(object, "runtime", process->runtime);
		set_text(object, "runtime_version", process->runtime_version);
		set_text(object, "container", process->container);
		set_text(object, "container_name", process->container_name);
		set_text(object, "image", process->image);
		set_text(object, "namespace", process->pod_namespace);
		set_text(object, "pod", process->pod);
		set_count(object, "samples", process->samples);
	}
}

static void add_oom_kill(json_t *object, const struct oom_kill *kill)
{
	set_count_or_null(object, "resident_bytes", kill->resident_bytes);
	set_text(object, "cgroup", kill->cgroup);
	set_count_or_null(object, "used_bytes", kill->used_bytes);
	set_count_or_null(object, "limit_bytes", kill->limit_bytes);
}

static void add_exits(json_t *array, const struct summary *summary)
{
	vector_for_each(ended, &summary->exits) {
		json_t *object = append_object(array);

		set_count(object, "pid", (uint64_t)ended->pid);
		set_text(object, "comm", ended->comm);
		if (WIFSIGNALED(ended->wait_status)) {
			struct signal_name name = signal_name(WTERMSIG(ended->wait_status));

			set_text(object, "signal", name.text);
		} else {
			set_count(object, "code", WEXITSTATUS(ended->wait_status));
		}
		if (ended->crash_report)
			set_text(object, "hs_err", ended->crash_report);
		if (ended->oom_kill)
			add_oom_kill(set_child(object, "oom_kill", json_object()), ended->oom_kill);
	}
}

void summary_json_write(const struct summary *summary, FILE *out)
{
	/* Else a want of memory would silently leave keys out. */
	json_set_alloc_funcs(xmalloc, free);

	json_t *root = json_object();

	set_count(root, "format_version", FORMAT_VERSION);
	set_text(root, "mode", summary_mode_name(summary));
	set_text(root, "event", summary->event);
	set_count_or_null(root, "frequency_hz", summary->frequency_hz);
	set_count_or_null(root, "period", summary->period);
	set_text(root, "unwind", summary->unwind);
	set_seconds(root, "duration_s", summary->duration_ns);
	set_seconds(root, "throttled_s", summary->throttled_ns);
	add_attempts(set_child(root, "events_tried", json_array()), summary);
	add_account(set_child(root, "samples", json_object()), &summary->samples);
	add_time(root, summary);
	add_withheld(root, &summary->withheld);
	add_calls(root, &summary->calls);
	add_heap(root, summary);
	set_count(root, "tracking_gaps", summary->tracking_gaps);
	set_count(root, "files_over_limits", summary->files_over_limits);
	set_count(root, "memory_evictions", summary->memory.evictions);
	set_count(root, "samples_short_of_memory", summary->memory.degraded_samples);
	add_processes(set_child(root, "processes", json_array()), summary);
	set_count(root, "processes_left_out", summary->processes_left_out);
	add_exits(set_child(root, "exits", json_array()), summary);
	set_count(root, "exits_left_out", summary->exits_left_out);

	json_t *self = set_child(root, "self", json_object());
	set_seconds(self, "cpu_s", summary->self.cpu_ns);
	set_count(self, "peak_memory_bytes", summary->self.peak_memory_bytes);

	if (json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) == 0)
		fputc('\n', out);
	json_decref(root);
}
