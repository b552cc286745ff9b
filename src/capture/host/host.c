#include "capture/host/host.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/io/small_file.h"
#include "base/log.h"
#include "capture/bpf/kernel_btf.h"
#include "capture/host/capabilities.h"
#include "capture/host/cgroup.h"

/* What starting takes beside the maps. Most of it is the kernel's BTF, for a moment. */
#define START_UP_BYTES (16 * MIB)

#define LOCKDOWN_REMEDY "boot with lockdown=integrity, which allows profiling"

static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0 || limit.rlim_cur >= wanted)
		return;
	if (setrlimit(resource, &(struct rlimit){ wanted, MAX(wanted, limit.rlim_max) }) == 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
							    const char *format, va_list args)
{
	AUTO(free) char *text = NULL;

	if (level == LIBBPF_DEBUG || !log_is_verbose() || vasprintf(&text, format, args) < 0)
		return 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (*line)
			log_verbose("%s", line);
	}
	return 0;
}

void host_prepare(void)
{
	libbpf_set_print(log_libbpf);
	/* libbpf would try to raise the limit too, and give up if it may not. */
	libbpf_set_memlock_rlim(0);
	raise_limit(RLIMIT_NOFILE, 65536);
	/* Before Linux 5.11, maps count as locked memory. */
	raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
}

static bool in_user_namespace(void)
{
	char map[128];

	return small_file_read("/proc/self/uid_map", map, sizeof(map)) >= 0 &&
	       !strstr(map, "4294967295");
}

const char *host_lockdown_mode(void)
{
	char modes[128];

	if (small_file_read("/sys/kernel/security/lockdown", modes, sizeof(modes)) < 0)
		return "not reported";
	if (strstr(modes, "[confidentiality]"))
		return "confidentiality";
	return strstr(modes, "[integrity]") ? "integrity" : "none";
}

int host_check_lockdown(struct error *err)
{
	if (strcmp(host_lockdown_mode(), "confidentiality") != 0)
		return 0;
	return error_unfit(
		err, -EPERM,
		"kernel lockdown is set to confidentiality, which forbids BPF to read the kernel; " LOCKDOWN_REMEDY);
}

int host_check_memory(size_t map_bytes, struct error *err)
{
	/* Going past the limit would end in the OOM killer, which explains nothing. */
	uint64_t limit = cgroup_own_memory_limit();
	if (limit < map_bytes + START_UP_BYTES)
		return error_set(err, -ENOMEM,
				 "the memory cgroup allows %" PRIu64
				 " MiB, and starting takes about %zu MiB; raise its limit",
				 limit / MIB, (map_bytes + START_UP_BYTES) / MIB + 1);
	return 0;
}

int host_check(size_t map_bytes, const char *btf_path, struct error *err)
{
	int rc = capabilities_check(err);

	if (rc == 0)
		rc = host_check_lockdown(err);
	if (rc == 0)
		rc = host_check_memory(map_bytes, err);
	return rc < 0 ? rc : kernel_btf_check(btf_path, err);
}

static bool memlock_is_in_the_way(void)
{
	struct rlimit limit;

	/* This helper came with Linux 5.11, as did charging maps to the memory cgroup. */
	return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
	       libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_get_current_task, NULL) ==
		       1 &&
	       libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_get_current_task_btf,
				       NULL) != 1;
}

int host_explain_load_failure(int rc, struct error *err)
{
	struct utsname system;

	if (rc == -ENOMEM)
		return error_set(
			err, rc,
			"no memory for the BPF maps; raise the memory cgroup's limit, or lower --stack-bytes");
	if (rc == -EPERM && in_user_namespace())
		return error_unfit(
			err, rc,
			"capabilities within a user namespace do not allow BPF; run as the host's root, not in a rootless container");
	if (rc == -EPERM && memlock_is_in_the_way())
		return error_unfit(
			err, rc,
			"the BPF maps exceed the limit on locked memory; raise it (ulimit -l), or grant CAP_SYS_RESOURCE");
	if (rc == -EPERM || rc == -ENOSYS)
		return error_unfit(
			err, rc,
			"the bpf() system call is refused (%s); allow it in the seccomp or security profile, and on Linux 5.10 raise ulimit -l",
			strerror(-rc));
	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) == 1 &&
	    libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_probe_read_kernel, NULL) ==
		    0)
		return error_unfit(
			err, rc,
			"BPF may not read the kernel, as under lockdown=confidentiality; " LOCKDOWN_REMEDY);

	uname(&system);
	return error_unfit(
		err, rc,
		"Linux %s does not accept the BPF programs (%s); hostprof needs 5.10 or later, and -v shows the details",
		system.release, strerror(-rc));
}
