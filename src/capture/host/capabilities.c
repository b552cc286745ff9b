#include "capture/host/capabilities.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

static const struct {
	int capability, substitute;
	struct capability_lack lack;
} optional[MAX_CAPABILITY_LACKS] = {
	{ CAP_SYS_PTRACE,
	  CAP_SYS_PTRACE,
	  { "CAP_SYS_PTRACE", "other users' processes will have neither names nor complete stacks",
	    true } },
	{ CAP_DAC_READ_SEARCH,
	  CAP_DAC_OVERRIDE,
	  { "CAP_DAC_READ_SEARCH", "other users' private files will have no names", true } },
	{ CAP_CHECKPOINT_RESTORE,
	  CAP_SYS_ADMIN,
	  { "CAP_CHECKPOINT_RESTORE", "deleted and replaced files will have no names", false } },
};

bool capability_is_held(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int capabilities_check(struct error *err)
{
	bool admin = capability_is_held(CAP_SYS_ADMIN);
	bool bpf = admin || capability_is_held(CAP_BPF);
	bool perfmon = admin || capability_is_held(CAP_PERFMON);

	if (!bpf && !perfmon && geteuid() != 0)
		return error_unfit(
			err, -EPERM,
			"profiling needs root, or CAP_BPF and CAP_PERFMON; run it with sudo");
	if (!bpf || !perfmon)
		return error_unfit(err, -EPERM,
				   "missing %s%s%s; grant it, or run in a privileged container",
				   bpf ? "" : "CAP_BPF", bpf || perfmon ? "" : " and ",
				   perfmon ? "" : "CAP_PERFMON");
	return 0;
}

size_t capabilities_list_lacks(struct capability_lack lacks[MAX_CAPABILITY_LACKS])
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
		if (!capability_is_held(optional[i].capability) &&
		    !capability_is_held(optional[i].substitute))
			lacks[count++] = optional[i].lack;
	}
	return count;
}

void capabilities_warn_of_common_lacks(void)
{
	struct capability_lack lacks[MAX_CAPABILITY_LACKS];
	size_t count = capabilities_list_lacks(lacks);

	for (size_t i = 0; i < count; i++) {
		if (lacks[i].is_common)
			log_warning("missing %s: %s; grant it", lacks[i].name, lacks[i].cost);
	}
}
