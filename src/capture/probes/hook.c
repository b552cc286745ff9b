#include "capture/probes/hook.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/io/small_file.h"
#include "capture/perf/perf_event.h"
#include "capture/probes/syscalls.h"

#define TRACEPOINT_TYPE_PREFIX "btf_trace_"

DEFINE_AUTO(struct btf *, btf__free)

#ifdef __x86_64__
#define SYSCALL_PREFIX "__x64_sys_"
#else
#define SYSCALL_PREFIX "__arm64_sys_"
#endif

/*
 * Never inherited: for each child the kernel would read the name again, from the memory of the
 * process that forks, and fail the fork. The program runs on all CPUs, whichever has the event.
 */
static int open_breakpoint(enum hook_kind kind, const char *name, uint64_t offset, pid_t tid,
			   int program_fd)
{
	int64_t type =
		small_file_number(kind == HOOK_KPROBE ? "/sys/bus/event_source/devices/kprobe/type"
						      : "/sys/bus/event_source/devices/uprobe/type",
				  -1);
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = (uint32_t)type,
					.config1 = (uintptr_t)name,
					.config2 = offset };

	if (type < 0)
		return -ENODEV;

	AUTO(close)
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, tid < 0 ? sched_getcpu() : -1, -1,
			      PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 || (program_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0))
		return -errno;
	return TAKE_FD(fd);
}

/*
 * A kprobe costs other calls nothing. Nor does fentry, but there a run can be preempted, and the
 * calls of the next threads on that CPU are then missed.
 */
static struct hook choose_for_syscall(const char *name)
{
	const char *kernel_name = syscalls_number(name) < 0 ? NULL : syscalls_kernel_name(name);
	struct hook hook = { .kind = HOOK_KPROBE };

	snprintf(hook.name, sizeof(hook.name), SYSCALL_PREFIX "%s", kernel_name ?: "");

	AUTO(close) int fd = kernel_name ? open_breakpoint(HOOK_KPROBE, hook.name, 0, -1, -1) : -1;
	return fd >= 0 ? hook : (struct hook){ HOOK_ANY_SYSCALL, "sys_enter" };
}

/* The part of union bpf_attr for it, which older headers and libbpf lack. */
struct uprobe_link_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, uprobe_flags, pid, unused;
};

static int open_link(const char *path, const uint64_t *file_offsets, const uint64_t *cookies,
		     size_t count, pid_t pid, int program_fd)
{
	struct uprobe_link_request request = { .program_fd = (uint32_t)program_fd,
					       .attach_type = HOOK_LINK_ATTACH_TYPE,
					       .path = (uintptr_t)path,
					       .offsets = (uintptr_t)file_offsets,
					       .cookies = (uintptr_t)cookies,
					       .count = (uint32_t)count,
					       .pid = (uint32_t)pid };
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return fd < 0 ? -errno : fd;
}

/*
 * The first kernels with such links ran them for one thread only. The change that mended it also
 * made them refuse a negative pid before they look at the file, which here is a folder.
 */
static bool has_uprobe_links(void)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)HOOK_LINK_ATTACH_TYPE);
	AUTO(close)
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, ARRAY_SIZE(code), &options);
	const uint64_t offset = 0;

	return fd >= 0 && open_link("/", &offset, NULL, 1, 0, fd) == -EBADF &&
	       open_link("/", &offset, NULL, 1, -1, fd) == -EINVAL;
}

struct hook hook_choose(const struct probe_event *event)
{
	static const enum hook_kind kinds[] = { [PROBE_NONE] = HOOK_NONE,
						[PROBE_TRACEPOINT] = HOOK_TRACEPOINT,
						[PROBE_KPROBE] = HOOK_KPROBE,
						[PROBE_UPROBE] = HOOK_UPROBE,
						[PROBE_HEAP] = HOOK_HEAP };
	struct hook hook = { .kind = kinds[event->kind] };

	if (event->kind == PROBE_SYSCALL)
		return choose_for_syscall(event->target);
	if (event->kind == PROBE_HEAP && has_uprobe_links())
		hook.kind = HOOK_HEAP_LINKS;
	snprintf(hook.name, sizeof(hook.name), "%s", event->target ?: "");
	return hook;
}

static int explain_unknown_tracepoint(const char *name, struct error *err)
{
	if (syscalls_number(name) >= 0)
		return error_usage(
			err, -ENOENT,
			"this kernel has no tracepoint '%s'; for the system call, use syscall:%s",
			name, name);

	AUTO(btf__free) struct btf *btf = btf__load_vmlinux_btf();
	struct nearest nearest = { .wanted = name };
	size_t prefix_len = strlen(TRACEPOINT_TYPE_PREFIX);

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *type_name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_typedef(type) &&
		    strncmp(type_name, TRACEPOINT_TYPE_PREFIX, prefix_len) == 0)
			nearest_consider(&nearest, type_name + prefix_len);
	}
	error_usage(err, -ENOENT, "this kernel has no tracepoint '%s'", name);
	return nearest_advise(&nearest, err, -ENOENT);
}

static int explain_refused_kprobe(const char *name, int rc, struct error *err)
{
	AUTO(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
	struct nearest nearest = { .wanted = name };
	char line[1024], symbol[512], type;
	size_t namesakes = 0;

	while (symbols && fgets(line, sizeof(line), symbols)) {
		if (sscanf(line, "%*s %c %511s", &type, symbol) != 2 || !strchr("tTwW", type) ||
		    strncmp(symbol, "__pfx_", strlen("__pfx_")) == 0)
			continue;
		namesakes += strcmp(symbol, name) == 0;
		nearest_consider(&nearest, symbol);
	}
	if (namesakes > 1)
		return error_usage(err, rc,
				   "%zu of the kernel's functions are called '%s'; probe a caller",
				   namesakes, name);
	if (namesakes || !symbols)
		return error_set(err, rc,
				 "the kernel refuses a kprobe on '%s' (%s); probe a caller", name,
				 strerror(-rc));
	error_usage(err, rc, "this kernel has no function '%s', or has inlined it", name);
	return nearest_advise(&nearest, err, rc);
}

int hook_check_breakpoints(enum hook_kind kind, struct error *err)
{
	const char *what = kind == HOOK_KPROBE ? "kprobes" : "uprobes";
	/* The kernel looks at our rights before it finds that the name is missing. */
	int rc = open_breakpoint(kind, NULL, 0, -1, -1);

	if (rc == -ENODEV)
		return error_unfit(err, rc, "this kernel has no %s; they need %s", what,
				   kind == HOOK_KPROBE ? "CONFIG_KPROBE_EVENTS"
						       : "CONFIG_UPROBE_EVENTS");
	if (rc == -EACCES || rc == -EPERM)
		return error_unfit(err, rc, "%s are not permitted; %s", what,
				   perf_event_refusal_remedy());
	return 0;
}

int hook_attach(const struct hook *hook, int program_fd, struct error *err)
{
	if (hook->kind == HOOK_KPROBE) {
		int rc = hook_check_breakpoints(HOOK_KPROBE, err);
		if (rc < 0)
			return rc;

		int fd = open_breakpoint(HOOK_KPROBE, hook->name, 0, -1, program_fd);
		return fd < 0 ? explain_refused_kprobe(hook->name, fd, err) : fd;
	}

	int fd = bpf_raw_tracepoint_open(hook->name, program_fd);
	if (fd == -ENOENT && hook->kind == HOOK_TRACEPOINT)
		return explain_unknown_tracepoint(hook->name, err);
	return fd < 0 ? error_sys(err, fd, "attach to %s", hook->name) : fd;
}

int hook_open_uprobe(int file_fd, uint64_t file_offset, pid_t tid, int program_fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	return open_breakpoint(HOOK_UPROBE, path, file_offset, tid, program_fd);
}

int hook_open_uprobe_link(int file_fd, const uint64_t *file_offsets, const uint64_t *cookies,
			  size_t count, pid_t pid, int program_fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	return open_link(path, file_offsets, cookies, count, pid, program_fd);
}
