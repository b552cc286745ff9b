#include "recorder/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "capture/bpf/kernel_btf.h"
#include "capture/bpf/map_plan.h"
#include "capture/dry_run.h"
#include "capture/host/capabilities.h"
#include "capture/host/cpus.h"
#include "capture/host/host.h"
#include "capture/host/unsafe_kernel.h"
#include "capture/perf/sampling.h"
#include "capture/probes/hook.h"
#include "proc/procfs.h"
#include "symbol/kallsyms.h"

#define NOT_TRIED "not tried, because of a failure above"

struct check {
	struct capture_options options;
	check_listener *listener;
	enum error_class worst; /* 0 while nothing has failed */
	bool lacks_memory; /* so that going on would end in the OOM killer */
};

PRINTF_LIKE(4)
static void say(const struct check *check, enum check_result result, const char *subject,
		const char *format, ...)
{
	char text[sizeof(struct error)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	check->listener(result, subject, text);
}

static void fail(struct check *check, const char *subject, const struct error *err)
{
	check->worst = MAX(check->worst, err->class);
	check->listener(CHECK_FAILED, subject, err->text);
}

/* Its age is not judged: some older kernels have backports, and loading the programs will tell. */
static void check_kernel(struct check *check)
{
	struct utsname system;

	uname(&system);
	if (!kernel_is_unsafe_for_user_reads(system.release, system.version)) {
		say(check, CHECK_OK, "kernel", "Linux %s on %s", system.release, system.machine);
		return;
	}
	check->options.unwind = UNWIND_FRAME_POINTERS;
	say(check, CHECK_WARNING, "kernel",
	    "on Linux %s, copying a stack can deadlock the host, so --unwind fp is used; 6.1.36, 6.3.10 and 6.4 are safe",
	    system.release);
}

static void check_memory(struct check *check)
{
	struct map_plan plan;
	struct error err;

	check->lacks_memory = map_plan_make(&check->options, cpus_possible(), &plan, &err) < 0 ||
			      host_check_memory(map_plan_bytes(&plan), &err) < 0;
	if (check->lacks_memory)
		fail(check, "memory", &err);
	else
		say(check, CHECK_OK, "memory", "the cgroup leaves room to start");
}

static void check_btf(struct check *check)
{
	const char *path = check->options.btf_path;
	struct error err;

	if (check->lacks_memory)
		say(check, CHECK_SKIPPED, "BTF", NOT_TRIED);
	else if (kernel_btf_check(path, &err) < 0)
		fail(check, "BTF", &err);
	else if (path)
		say(check, CHECK_OK, "BTF", "%s can be read", path);
	else
		say(check, CHECK_OK, "BTF", "the kernel's own");
}

static void check_capabilities(struct check *check)
{
	struct capability_lack lacks[MAX_CAPABILITY_LACKS];
	size_t count = capabilities_list_lacks(lacks);
	struct error err;

	if (capabilities_check(&err) < 0) {
		fail(check, "capabilities", &err);
		return;
	}
	for (size_t i = 0; i < count; i++)
		say(check, CHECK_WARNING, "capabilities", "missing %s: %s; grant it", lacks[i].name,
		    lacks[i].cost);
	if (!count)
		say(check, CHECK_OK, "capabilities",
		    "enough to sample, and to read every process's files");
}

static void check_lockdown(struct check *check)
{
	struct error err;

	if (host_check_lockdown(&err) < 0)
		fail(check, "lockdown", &err);
	else
		say(check, CHECK_OK, "lockdown", "%s", host_lockdown_mode());
}

static void check_pid_namespace(struct check *check)
{
	struct error err;

	if (procfs_check_own(&err) < 0)
		fail(check, "PID namespace", &err);
	else if (procfs_in_initial_pid_namespace())
		say(check, CHECK_OK, "PID namespace", "the host's");
	else
		say(check, CHECK_WARNING, "PID namespace", PROCFS_NAMESPACE_WARNING);
}

static void check_kallsyms(struct check *check)
{
	AUTO(kallsyms_free) struct kallsyms *kallsyms = NULL;
	struct error err;

	if (check->lacks_memory)
		say(check, CHECK_SKIPPED, "kallsyms", NOT_TRIED);
	else if (kallsyms_open(KALLSYMS_PATH, &kallsyms, &err) < 0)
		say(check, CHECK_WARNING, "kallsyms", "kernel frames will have no names: %s",
		    err.text);
	else
		say(check, CHECK_OK, "kallsyms", "kernel frames will have names");
}

static void check_rate(struct check *check)
{
	uint64_t wanted_hz = check->options.frequency_hz;
	uint64_t allowed_hz = sampling_allowed_hz(wanted_hz);

	if (probe_event_in(&check->options))
		say(check, CHECK_OK, "rate", "up to %d calls a second are all taken",
		    PROBE_EXACT_RATE);
	else if (allowed_hz == wanted_hz)
		say(check, CHECK_OK, "rate", "%" PRIu64 " Hz is allowed", wanted_hz);
	else
		say(check, CHECK_WARNING, "rate",
		    "%" PRIu64 " Hz, not %" PRIu64 "; raise kernel.perf_event_max_sample_rate",
		    allowed_hz, wanted_hz);
}

static struct dry_run *check_programs(struct check *check)
{
	struct dry_run *run = NULL;
	struct error err;

	if (check->worst)
		say(check, CHECK_SKIPPED, "BPF programs", NOT_TRIED);
	else if (dry_run_new(&check->options, &run, &err) < 0)
		fail(check, "BPF programs", &err);
	else
		say(check, CHECK_OK, "BPF programs", "loaded and attached");
	return run;
}

/* One event that works is enough, so all are tried before any is judged. */
static void check_events(struct check *check, const struct dry_run *run)
{
	size_t count, chosen = SIZE_MAX;
	const char *const *names = sampling_event_names(&check->options, &count);
	AUTO(free) struct error *faults = xcalloc(count, sizeof(*faults));
	bool is_rare = false;

	for (size_t i = 0; run && i < count; i++) {
		int rc = dry_run_try_event(run, names[i], &faults[i]);

		is_rare = rc > 0 && count == 1;
		if (rc == 0 || is_rare)
			chosen = MIN(chosen, i);
	}
	for (size_t i = 0; i < count; i++) {
		AUTO(free) char *subject = xasprintf("event %s", names[i]);

		if (!run)
			say(check, CHECK_SKIPPED, subject, NOT_TRIED);
		else if (chosen == SIZE_MAX)
			fail(check, subject, &faults[i]);
		else if (is_rare || probe_event_kind(names[i]))
			say(check, CHECK_OK, subject, "can be counted, whenever it fires");
		else if (faults[i].class)
			say(check, CHECK_WARNING, subject, "%s", faults[i].text);
		else
			say(check, CHECK_OK, subject, "delivers samples%s",
			    i == chosen ? ", and will be used" : "");
	}
}

static void check_cpus(struct check *check)
{
	int possible = cpus_possible(), online = 0;
	struct error err;

	for (int cpu = 0; cpu < possible; cpu++)
		online += cpus_is_online(cpu);
	if (check->worst)
		say(check, CHECK_SKIPPED, "CPUs", NOT_TRIED);
	else if (dry_run_try_side_band(&err) < 0)
		fail(check, "CPUs", &err);
	else
		say(check, CHECK_OK, "CPUs", "%d of %d online%s", online, possible,
		    online < possible ? "; the others are sampled once they come" : "");
}

/* Only a warning, since the default mode does without. */
static void check_waits(struct check *check)
{
	const char *subject = "off-CPU mode";
	struct error err;

	if (check->worst) {
		say(check, CHECK_SKIPPED, subject, NOT_TRIED);
		return;
	}

	int rc = dry_run_try_waits(&check->options, &err);
	if (rc == 0)
		say(check, CHECK_OK, subject, "waits can be timed, and sleeping threads found");
	else
		say(check, CHECK_WARNING, subject, "%s%s",
		    rc < 0 ? "--mode off-cpu and wall will not start: " : "", err.text);
}

/* The default mode does without them, so a lack is no fault. */
static void check_calls(struct check *check)
{
	struct error kprobes, uprobes;

	if (check->worst) {
		say(check, CHECK_SKIPPED, "counting calls", NOT_TRIED);
		return;
	}

	bool has_kprobes = hook_check_breakpoints(HOOK_KPROBE, &kprobes) == 0;
	bool has_uprobes = hook_check_breakpoints(HOOK_UPROBE, &uprobes) == 0;

	/* The programs that have been attached above are on tracepoints too. */
	say(check, CHECK_OK, "counting calls", "system calls, tracepoints%s%s%s%s%s%s",
	    has_kprobes ? ", kprobes" : "", has_uprobes ? ", uprobes" : "", has_kprobes ? "" : "; ",
	    has_kprobes ? "" : kprobes.text, has_uprobes ? "" : "; ",
	    has_uprobes ? "" : uprobes.text);
}

int check_host(const struct capture_options *options, check_listener *listener, struct error *err)
{
	struct check check = { .options = *options, .listener = listener };
	__attribute__((cleanup(cpu_choice_done))) struct cpu_choice cpus;
	AUTO(sampling_free) struct sampling *sampling = NULL;

	/* Only to refuse an unknown event as a recording does. */
	cpu_choice_init(&cpus, &options->filter);
	cpu_choice_keep_off_isolated(&cpus);

	int rc = sampling_new(options, &cpus, &sampling, err);
	if (rc < 0)
		return rc;

	host_prepare();
	check_kernel(&check);
	check_memory(&check);
	check_btf(&check);
	check_capabilities(&check);
	check_lockdown(&check);
	check_pid_namespace(&check);
	check_kallsyms(&check);
	check_rate(&check);

	AUTO(dry_run_free) struct dry_run *run = check_programs(&check);
	check_events(&check, run);
	check_cpus(&check);
	if (run)
		dry_run_free(TAKE(run));
	check_waits(&check);
	check_calls(&check);
	if (!check.worst)
		return 0;

	rc = error_set(err, -ENOTSUP, "hostprof cannot profile here; see the lines marked FAIL");
	if (err)
		err->class = check.worst;
	return rc;
}
