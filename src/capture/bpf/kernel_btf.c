#include "capture/bpf/kernel_btf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/io/small_file.h"
#include "capture/bpf/btf_subset.h"

#define START_STACK_FIELD 28

static int check_own(struct error *err)
{
	if (access(KERNEL_BTF_PATH, R_OK) == 0)
		return 0;

	/* libbpf also looks for a vmlinux image, in /boot and among the debug files. */
	AUTO(btf__free) struct btf *btf = btf__load_vmlinux_btf();
	if (btf)
		return 0;
	return error_unfit(
		err, -ENOENT,
		"the kernel has no BTF (" KERNEL_BTF_PATH
		"); mount /sys, give this kernel's with --btf FILE, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

static int check_file(const char *path, struct error *err)
{
	/* Opened, not asked about: older seccomp profiles refuse faccessat2(). */
	AUTO(close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_usage(err, -errno, "--btf: cannot read %s: %s", path, strerror(errno));

	AUTO(btf__free) struct btf *btf = S_ISREG(st.st_mode) ? btf__parse(path, NULL) : NULL;
	if (!btf)
		return error_usage(
			err, -EINVAL,
			"--btf: %s holds no BTF; give an unpacked .btf file, or a vmlinux with a .BTF section",
			path);
	if (btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT) < 0)
		return error_usage(err, -EINVAL, "--btf: %s is BTF, but not that of a kernel",
				   path);
	return 0;
}

int kernel_btf_check(const char *path, struct error *err)
{
	return path ? check_file(path, err) : check_own(err);
}

static uint64_t own_start_stack(void)
{
	char text[1024];

	small_file_read("/proc/self/stat", text, sizeof(text));

	/* The second field is the name, which may hold spaces. */
	const char *at = strrchr(text, ')');
	for (int field = 2; at && field < START_STACK_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

int kernel_btf_verify(const char *path, int check_fd, struct error *err)
{
	uint64_t known[] = { own_start_stack(), (uintptr_t)__builtin_thread_pointer() };
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = known,
					 .ctx_size_in = sizeof(known) };
	struct utsname system;

	/* On arm64, the kernel notes the thread pointer only when the thread leaves the CPU. */
	usleep(1000);
	int rc = bpf_prog_test_run_opts(check_fd, &run);
	if (rc < 0)
		return error_sys(err, rc, "test %s against the kernel", path);
	if (run.retval == 1)
		return 0;

	uname(&system);
	return error_unfit(
		err, -EINVAL,
		"--btf: %s describes another kernel; give the BTF of exactly this build, %s on %s",
		path, system.release, system.machine);
}
