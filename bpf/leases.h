/* Shows whether a file that we hold as O_PATH has a write lease. base/io/lease.h says why. */
#pragma once

#include "bpf/common.h"

#define F_WRLCK 1
/* A write lease stands alone, but for the layouts of its NFS client. */
#define MAX_LEASES 8

static __always_inline unsigned char type_of_lease(void *link)
{
	/* Since Linux 6.9. */
	if (bpf_core_field_exists(struct file_lock_core, flc_list)) {
		struct file_lock_core *lease =
			link - bpf_core_field_offset(struct file_lock_core, flc_list);

		return BPF_CORE_READ(lease, flc_type);
	}

	struct file_lock *lease = link - bpf_core_field_offset(struct file_lock, fl_list);
	return BPF_CORE_READ(lease, fl_type);
}

/* Never attached. The thread that has the descriptor runs it from bpf(). */
SEC("raw_tp")
int has_write_lease(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd);
	struct file *file = NULL;

	/* A table that another thread has replaced stays until this program ends, by RCU. */
	bpf_probe_read_kernel(&file, sizeof(void *), files + (__u32)context->args[0]);

	struct file_lock_context *locks = BPF_CORE_READ(file, f_inode, i_flctx);
	if (!locks)
		return false;

	struct list_head *head =
		(void *)locks + bpf_core_field_offset(struct file_lock_context, flc_lease);
	struct list_head *link = BPF_CORE_READ(head, next);

	for (int i = 0; i < MAX_LEASES && link != head; i++) {
		if (type_of_lease(link) == F_WRLCK)
			return true;
		link = BPF_CORE_READ(link, next);
	}
	return false;
}
