#include "cli/options/sampling.h"

#include <errno.h>
#include <string.h>

#include "base/list.h"
#include "base/quantity.h"
#include "capture/probes/probe_event.h"
#include "cli/options/sampling_mode.h"
#include "cli/options/sampling_probe.h"

#define DEFAULT_HEAP_DISTANCE (512 * KIB)
#define DEFAULT_FREQUENCY_HZ 99
#define MAX_FREQUENCY_HZ 1000000
#define MAX_CPUS 8192 /* the most that a kernel can be built for */

#define SETS(member) OPTION_SETS(struct sampling_settings, recorder.capture.member)

static struct capture_options *capture_of(void *settings)
{
	return &((struct sampling_settings *)settings)->recorder.capture;
}

static int for_each_item(struct sampling_settings *settings, const char *list,
			 int (*add)(struct sampling_settings *, char *, struct error *),
			 struct error *err)
{
	AUTO(free) char *copy = xstrdup(list);

	for (char *rest = copy; rest;) {
		char *item = list_next(&rest);
		if (!*item)
			return error_usage(err, -EINVAL, "'%s' has an empty item", list);

		int rc = add(settings, item, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static int add_task(struct task_list *list, const char *text, struct error *err)
{
	uint64_t id;
	int rc = quantity_parse_number(text, 1, INT32_MAX, &id, err);

	if (rc < 0)
		return rc;
	vector_for_each(known, list) {
		if (*known == (pid_t)id)
			return 0;
	}
	vector_push(list, (pid_t)id);
	return 0;
}

static int add_pid(struct sampling_settings *settings, char *item, struct error *err)
{
	return add_task(&settings->pids, item, err);
}

static int add_pids(void *settings, const char *value, struct error *err)
{
	return for_each_item(settings, value, add_pid, err);
}

static int add_tid(struct sampling_settings *settings, char *item, struct error *err)
{
	return add_task(&settings->tids, item, err);
}

static int add_tids(void *settings, const char *value, struct error *err)
{
	return for_each_item(settings, value, add_tid, err);
}

static void add_cpu(struct sampling_settings *settings, uint32_t cpu)
{
	vector_for_each(known, &settings->cpus) {
		if (*known == cpu)
			return;
	}
	vector_push(&settings->cpus, cpu);
}

static int add_cpu_range(struct sampling_settings *settings, char *item, struct error *err)
{
	const char *from = strsep(&item, "-"), *to = item ? item : from;
	uint64_t first, last;

	if (quantity_parse_number(from, 0, MAX_CPUS - 1, &first, NULL) < 0 ||
	    quantity_parse_number(to, first, MAX_CPUS - 1, &last, NULL) < 0)
		return error_usage(err, -EINVAL, "'%s%s%s' is not a CPU or a range such as 0-3",
				   from, item ? "-" : "", item ? item : "");
	for (uint64_t cpu = first; cpu <= last; cpu++)
		add_cpu(settings, (uint32_t)cpu);
	return 0;
}

static int add_cpus(void *settings, const char *value, struct error *err)
{
	return for_each_item(settings, value, add_cpu_range, err);
}

static int add_comm(void *settings, const char *value, struct error *err)
{
	vector_push(&((struct sampling_settings *)settings)->comm_globs, value);
	return 0;
}

static int add_cgroup(void *settings, const char *value, struct error *err)
{
	vector_push(&((struct sampling_settings *)settings)->cgroup_paths, value);
	return 0;
}

static struct selector *filter_of(void *settings)
{
	return &((struct sampling_settings *)settings)->recorder.filter;
}

static int add_container(void *settings, const char *value, struct error *err)
{
	return selector_add(filter_of(settings), SELECT_CONTAINER, value, err);
}

static int add_pod(void *settings, const char *value, struct error *err)
{
	return selector_add(filter_of(settings), SELECT_POD, value, err);
}

static int add_app(void *settings, const char *value, struct error *err)
{
	return selector_add(filter_of(settings), SELECT_APP, value, err);
}

static int add_unit(void *settings, const char *value, struct error *err)
{
	return selector_add(filter_of(settings), SELECT_UNIT, value, err);
}

const struct option_spec sampling_filter_options[] = {
	{ 'p', "pid", "PID[,PID...]", "These processes and their descendants", .apply = add_pids },
	{ 't', "tid", "TID[,TID...]", "These threads", .apply = add_tids },
	{ 'C', "cpu", "LIST", "These CPUs, such as 0,4-7", .apply = add_cpus },
	{ 0, "comm", "GLOB", "Processes with such a name; repeatable", .apply = add_comm },
	{ 0, "cgroup", "PATH", "This cgroup and those below it; repeatable", .apply = add_cgroup },
	{ 0, "container", "ID|NAME", "This container, also if it starts later; repeatable",
	  .apply = add_container },
	{ 0, "pod", "[NAMESPACE/]GLOB", "Pods with such a name, also later ones; repeatable",
	  .apply = add_pod },
	{ 0, "app", "GLOB", "Processes that run such a script, jar or program; repeatable",
	  .apply = add_app },
	{ 0, "unit", "GLOB", "Processes in such a unit of systemd; repeatable", .apply = add_unit },
	{ 0, "idle", NULL, "Also the time that CPUs are idle", SETS(include_idle) },
	{ 0 },
};

static int set_frequency(void *settings, const char *value, struct error *err)
{
	return quantity_parse_number(value, 1, MAX_FREQUENCY_HZ,
				     &capture_of(settings)->frequency_hz, err);
}

static int set_period(void *settings, const char *value, struct error *err)
{
	uint64_t *period = &capture_of(settings)->period;

	/* The heap's is a size. */
	if (quantity_parse_size(value, period, err) == 0 && *period && *period <= INT64_MAX)
		return 0;
	return quantity_parse_number(value, 1, INT64_MAX, period, err);
}

static int add_event(struct sampling_settings *settings, char *item, struct error *err)
{
	vector_push(&settings->events, xstrdup(item));
	return 0;
}

static int add_events(void *settings, const char *value, struct error *err)
{
	return for_each_item(settings, value, add_event, err);
}

#define DEFAULT_EVENTS "cpu-clock,task-clock,cycles"

/* The commands differ only in the rate that their help names. */
/* clang-format off */
#define EVENT_OPTIONS(default_hz)                                                                  \
	{ 'F', "frequency", "HZ", "Samples a second on each CPU (default " default_hz ")",         \
	  .apply = set_frequency },                                                                \
	{ 'c', "period", "N", "One sample every N events, in place of -F; with record's "          \
	  "--mode heap, every N bytes", .apply = set_period },                                                       \
	{ 'e', "event", "NAME[,NAME...]",                                                          \
	  "The first that delivers samples is used (default " DEFAULT_EVENTS "). "                 \
	  "Or count the calls of one syscall:NAME, SUBSYSTEM:TRACEPOINT, kprobe:FUNCTION or "      \
	  "uprobe:FILE:FUNCTION",                                                                  \
	  .apply = add_events },                                                                   \
	{ 0, "no-verify", NULL, "Use the first event that opens, without testing that it fires",   \
	  SETS(skip_verification) }
/* clang-format on */

const struct option_spec sampling_event_options[] = {
	EVENT_OPTIONS("99"),
	{ 0 },
};

const struct option_spec sampling_agent_event_options[] = {
	EVENT_OPTIONS("19"),
	{ 0 },
};

const struct option_spec sampling_check_options[] = {
	{ 'F', "frequency", "HZ", "This rate (default 99)", .apply = set_frequency },
	{ 'e', "event", "NAME[,NAME...]", "These events (default " DEFAULT_EVENTS ")",
	  .apply = add_events },
	{ 0 },
};

static int set_btf(void *settings, const char *value, struct error *err)
{
	capture_of(settings)->btf_path = value;
	return 0;
}

const struct option_spec sampling_kernel_options[] = {
	{ 0, "btf", "FILE", "The kernel's BTF, if it has none of its own", .apply = set_btf },
	{ 0 },
};

static int set_unwind(void *settings, const char *value, struct error *err)
{
	if (strcmp(value, "full") == 0)
		capture_of(settings)->unwind = UNWIND_FULL;
	else if (strcmp(value, "fp") == 0)
		capture_of(settings)->unwind = UNWIND_FRAME_POINTERS;
	else
		return error_usage(err, -EINVAL, "unknown mode '%s'; use full or fp", value);
	return 0;
}

static int set_stack_bytes(void *settings, const char *value, struct error *err)
{
	uint64_t bytes;
	int rc = quantity_parse_size(value, &bytes, err);

	if (rc < 0)
		return rc;
	if (bytes < CAPTURE_MIN_STACK_BYTES || bytes > CAPTURE_MAX_STACK_BYTES)
		return error_usage(err, -ERANGE, "'%s' is out of range; give %zuK to %zuK", value,
				   CAPTURE_MIN_STACK_BYTES / KIB, CAPTURE_MAX_STACK_BYTES / KIB);
	capture_of(settings)->stack_bytes = bytes;
	return 0;
}

static int set_grouping(void *settings, const char *value, struct error *err)
{
	return grouping_parse(value, &((struct sampling_settings *)settings)->recorder.grouping,
			      err);
}

static int add_debug_folder(void *settings, const char *value, struct error *err)
{
	vector_push(&((struct sampling_settings *)settings)->debug_folders, value);
	return option_check_folder(value, err);
}

static int set_max_memory(void *settings, const char *value, struct error *err)
{
	uint64_t bytes;
	int rc = quantity_parse_size(value, &bytes, err);

	if (rc < 0)
		return rc;
	if (!bytes)
		return error_usage(err, -ERANGE, "'%s' is no room at all; give a size such as 128M",
				   value);
	((struct sampling_settings *)settings)->recorder.capture.max_memory_bytes = bytes;
	return 0;
}

static int set_max_cpu(void *settings, const char *value, struct error *err)
{
	char *end;
	double percent = strtod(value, &end);

	if ((*end && strcmp(end, "%") != 0) || !(percent > 0 && percent <= 100))
		return error_usage(err, -EINVAL, "'%s' is not a percentage above 0, such as 0.5",
				   value);
	((struct sampling_settings *)settings)->recorder.max_cpu_percent = percent;
	return 0;
}

static int set_hostname(void *settings, const char *value, struct error *err)
{
	((struct sampling_settings *)settings)->recorder.hostname = value;
	return 0;
}

const struct option_spec sampling_stack_options[] = {
	{ 'U', "user-only", NULL, "Leave out kernel frames and kernel threads", SETS(user_only) },
	{ 'K', "kernel-only", NULL, "Only time in the kernel, without user frames",
	  SETS(kernel_only) },
	{ 0, "unwind", "full|fp",
	  "By unwind tables (default), or by frame pointers alone, which is cheaper",
	  .apply = set_unwind },
	{ 0, "stack-bytes", "SIZE",
	  "A cap on the stack that one sample copies, up to 256K (default: 64K, and more if deep)",
	  .apply = set_stack_bytes },
	{ 0, "inlines", NULL, "Show inlined functions, where there is debug information",
	  OPTION_SETS(struct sampling_settings, recorder.detail.inlines) },
	{ 0, "lines", NULL, "Add (file:line) to frames, where it is known",
	  OPTION_SETS(struct sampling_settings, recorder.detail.lines) },
	{ 0, "debug-dir", "DIR", "Also look here for separate debug files; repeatable",
	  .apply = add_debug_folder },
	{ 0, "group-by", "KEY[,KEY...]",
	  "The root frames, in order: comm (default), pid, thread, tid, cpu, container, pod, app, unit, cgroup, host",
	  .apply = set_grouping },
	{ 0, "max-memory", "SIZE", "Drop caches and detail to stay within this, BPF maps included",
	  .apply = set_max_memory },
	{ 0, "max-cpu", "PERCENT", "Lower the rate to stay within this share of the host's CPUs",
	  .apply = set_max_cpu },
	{ 0, "hostname", "NAME", "What profiles call this host (default its UTS name)",
	  .apply = set_hostname },
	{ 0 },
};

int sampling_settings_check(const struct sampling_settings *settings, struct error *err)
{
	const struct capture_options *capture = &settings->recorder.capture;

	if (capture->frequency_hz && capture->period)
		return error_usage(err, -EINVAL, "-F and -c both set the rate; give one of them");
	if (capture->user_only && capture->kernel_only)
		return error_usage(err, -EINVAL,
				   "-U and -K exclude each other; give neither to see both");
	return sampling_probe_check(settings, err) ?: sampling_mode_check(settings, err);
}

struct recorder_options sampling_settings_resolve(const struct sampling_settings *settings)
{
	struct recorder_options options = settings->recorder;
	struct capture_options *capture = &options.capture;

	if (!options.grouping.count)
		options.grouping = GROUPING_DEFAULT;
	if (!capture->frequency_hz && !capture->period)
		capture->frequency_hz = DEFAULT_FREQUENCY_HZ;
	capture->copies_deep_stacks = !capture->stack_bytes;
	if (!capture->stack_bytes)
		capture->stack_bytes = CAPTURE_DEFAULT_STACK_BYTES;
	capture->events = (const char *const *)settings->events.items;
	options.debug_folders = (struct debug_folders){ settings->debug_folders.items,
							settings->debug_folders.count };
	capture->event_count = settings->events.count;
	if (probe_event_in(capture)) {
		capture->frequency_hz = 0;
		capture->period = capture->period
					  ?: capture->mode == MODE_HEAP ? DEFAULT_HEAP_DISTANCE
									: 1;
	}
	capture->filter = (struct capture_filter){
		.pids = settings->pids.items,
		.pid_count = settings->pids.count,
		.tids = settings->tids.items,
		.tid_count = settings->tids.count,
		.cpus = settings->cpus.items,
		.cpu_count = settings->cpus.count,
		.comm_globs = settings->comm_globs.items,
		.comm_glob_count = settings->comm_globs.count,
		.cgroup_paths = settings->cgroup_paths.items,
		.cgroup_path_count = settings->cgroup_paths.count,
		.containers_only = selector_has_containers(&options.filter),
	};
	options.capture.wants_lines = options.detail.lines;
	return options;
}

void sampling_settings_done(struct sampling_settings *settings)
{
	vector_for_each(event, &settings->events)
		free(*event);
	vector_done(&settings->events);
	vector_done(&settings->comm_globs);
	vector_done(&settings->cgroup_paths);
	selector_done(&settings->recorder.filter);
	vector_done(&settings->debug_folders);
	vector_done(&settings->pids);
	vector_done(&settings->tids);
	vector_done(&settings->cpus);
}
