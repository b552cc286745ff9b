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
#include "proc/procfs.h"
#include "symbol/kallsyms.h"

#define NOT_TRIED "not tried, because of a failure above"

struct checkup {
	struct capture_options options;
	checkup_listener *listener;
	enum error_class worst; /* 0 while nothing has failed */
	bool lacks_memory; /* so that going on would end in the OOM killer */
};

PRINTF_LIKE(4)
static void say(const struct checkup *checkup, enum verdict verdict, const char *subject,
		const char *format, ...)
{
	char text[sizeof(struct error)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	checkup->listener(verdict, subject, text);
}

static void fail(struct checkup *checkup, const char *subject, const struct error *err)
{
	checkup->worst = MAX(checkup->worst, err->class);
	checkup->listener(VERDICT_FAILED, subject, err->text);
}

/* Its age is not judged: some older kernels have backports, and loading the programs will tell. */
static void check_kernel(struct checkup *checkup)
{
	struct utsname system;

	uname(&system);
	if (!kernel_is_unsafe_for_user_reads(system.release, system.version)) {
		say(checkup, VERDICT_OK, "kernel", "Linux %s on %s", system.release,
		    system.machine);
		return;
	}
	checkup->options.unwind = UNWIND_FRAME_POINTERS;
	say(checkup, VERDICT_WARNING, "kernel",
	    "on Linux %s, copying a stack can deadlock the host, so --unwind fp is used; 6.1.36, 6.3.10 and 6.4 are safe",
	    system.release);
}

static void check_memory(struct checkup *checkup)
{
	struct map_plan plan;
	struct error err;

	checkup->lacks_memory =
		map_plan_make(&checkup->options, cpus_possible(), &plan, &err) < 0 ||
		host_check_memory(map_plan_bytes(&plan), &err) < 0;
	if (checkup->lacks_memory)
		fail(checkup, "memory", &err);
	else
		say(checkup, VERDICT_OK, "memory", "the cgroup leaves room to start");
}

static void check_btf(struct checkup *checkup)
{
	const char *path = checkup->options.btf_path;
	struct error err;

	if (checkup->lacks_memory)
		say(checkup, VERDICT_SKIPPED, "BTF", NOT_TRIED);
	else if (kernel_btf_check(path, &err) < 0)
		fail(checkup, "BTF", &err);
	else if (path)
		say(checkup, VERDICT_OK, "BTF", "%s can be read", path);
	else
		say(checkup, VERDICT_OK, "BTF", "the kernel's own");
}

static void check_capabilities(struct checkup *checkup)
{
	struct capability_lack lacks[MAX_CAPABILITY_LACKS];
	size_t count = capabilities_list_lacks(lacks);
	struct error err;

	if (capabilities_check(&err) < 0) {
		fail(checkup, "capabilities", &err);
		return;
	}
	for (size_t i = 0; i < count; i++)
		say(checkup, VERDICT_WARNING, "capabilities", "missing %s: %s; grant it",
		    lacks[i].name, lacks[i].cost);
	if (!count)
		say(checkup, VERDICT_OK, "capabilities",
		    "enough to sample, and to read every process's files");
}

static void check_lockdown(struct checkup *checkup)
{
	struct error err;

	if (host_check_lockdown(&err) < 0)
		fail(checkup, "lockdown", &err);
	else
		say(checkup, VERDICT_OK, "lockdown", "%s", host_lockdown_mode());
}

static void check_pid_namespace(struct checkup *checkup)
{
	struct error err;

	if (procfs_check_own(&err) < 0)
		fail(checkup, "PID namespace", &err);
	else if (procfs_in_initial_pid_namespace())
		say(checkup, VERDICT_OK, "PID namespace", "the host's");
	else
		say(checkup, VERDICT_WARNING, "PID namespace", PROCFS_NAMESPACE_WARNING);
}

static void check_kallsyms(struct checkup *checkup)
{
	AUTO(kallsyms_free) struct kallsyms *kallsyms = NULL;
	struct error err;

	if (checkup->lacks_memory)
		say(checkup, VERDICT_SKIPPED, "kallsyms", NOT_TRIED);
	else if (kallsyms_open("/proc/kallsyms", &kallsyms, &err) < 0)
		say(checkup, VERDICT_WARNING, "kallsyms", "kernel frames will have no names: %s",
		    err.text);
	else
		say(checkup, VERDICT_OK, "kallsyms", "kernel frames will have names");
}

static void check_rate(struct checkup *checkup)
{
	uint64_t wanted_hz = checkup->options.frequency_hz;
	uint64_t allowed_hz = sampling_allowed_hz(wanted_hz);

	if (allowed_hz == wanted_hz)
		say(checkup, VERDICT_OK, "rate", "%" PRIu64 " Hz is allowed", wanted_hz);
	else
		say(checkup, VERDICT_WARNING, "rate",
		    "%" PRIu64 " Hz, not %" PRIu64 "; raise kernel.perf_event_max_sample_rate",
		    allowed_hz, wanted_hz);
}

static struct dry_run *check_programs(struct checkup *checkup)
{
	struct dry_run *run = NULL;
	struct error err;

	if (checkup->worst)
		say(checkup, VERDICT_SKIPPED, "BPF programs", NOT_TRIED);
	else if (dry_run_new(&checkup->options, &run, &err) < 0)
		fail(checkup, "BPF programs", &err);
	else
		say(checkup, VERDICT_OK, "BPF programs", "loaded and attached");
	return run;
}

/* One event that works is enough, so all are tried before any is judged. */
static void check_events(struct checkup *checkup, const struct dry_run *run)
{
	size_t count, chosen = SIZE_MAX;
	const char *const *names = sampling_event_names(&checkup->options, &count);
	AUTO(free) struct error *faults = xcalloc(count, sizeof(*faults));

	for (size_t i = 0; run && i < count; i++) {
		if (dry_run_try_event(run, names[i], &faults[i]) == 0)
			chosen = MIN(chosen, i);
	}
	for (size_t i = 0; i < count; i++) {
		AUTO(free) char *subject = xasprintf("event %s", names[i]);

		if (!run)
			say(checkup, VERDICT_SKIPPED, subject, NOT_TRIED);
		else if (chosen == SIZE_MAX)
			fail(checkup, subject, &faults[i]);
		else if (faults[i].class)
			say(checkup, VERDICT_WARNING, subject, "%s", faults[i].text);
		else
			say(checkup, VERDICT_OK, subject, "delivers samples%s",
			    i == chosen ? ", and will be used" : "");
	}
}

static void check_cpus(struct checkup *checkup)
{
	int possible = cpus_possible(), online = 0;
	struct error err;

	for (int cpu = 0; cpu < possible; cpu++)
		online += cpus_is_online(cpu);
	if (checkup->worst)
		say(checkup, VERDICT_SKIPPED, "CPUs", NOT_TRIED);
	else if (dry_run_try_side_band(&err) < 0)
		fail(checkup, "CPUs", &err);
	else
		say(checkup, VERDICT_OK, "CPUs", "%d of %d online%s", online, possible,
		    online < possible ? "; the others are sampled once they come" : "");
}

/* Only a warning, since the default mode does without. */
static void check_waits(struct checkup *checkup)
{
	const char *subject = "off-CPU mode";
	struct error err;

	if (checkup->worst) {
		say(checkup, VERDICT_SKIPPED, subject, NOT_TRIED);
		return;
	}

	int rc = dry_run_try_waits(&checkup->options, &err);
	if (rc == 0)
		say(checkup, VERDICT_OK, subject, "waits can be timed, and sleeping threads found");
	else
		say(checkup, VERDICT_WARNING, subject, "%s%s",
		    rc < 0 ? "--mode off-cpu and wall will not start: " : "", err.text);
}

int checkup_run(const struct capture_options *options, checkup_listener *listener,
		struct error *err)
{
	struct checkup checkup = { .options = *options, .listener = listener };
	AUTO(sampling_free) struct sampling *sampling = NULL;

	/* Only to refuse an unknown event as a recording does. */
	int rc = sampling_new(options, &sampling, err);
	if (rc < 0)
		return rc;

	host_prepare();
	check_kernel(&checkup);
	check_memory(&checkup);
	check_btf(&checkup);
	check_capabilities(&checkup);
	check_lockdown(&checkup);
	check_pid_namespace(&checkup);
	check_kallsyms(&checkup);
	check_rate(&checkup);

	AUTO(dry_run_free) struct dry_run *run = check_programs(&checkup);
	check_events(&checkup, run);
	check_cpus(&checkup);
	if (run)
		dry_run_free(TAKE(run));
	check_waits(&checkup);
	if (!checkup.worst)
		return 0;

	rc = error_set(err, -ENOTSUP, "hostprof cannot profile here; see the lines marked FAIL");
	if (err)
		err->class = checkup.worst;
	return rc;
}
