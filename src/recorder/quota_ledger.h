/*
 * For how long the quotas of some cgroups have held them back since a run began.
 *
 * The kernel counts from a cgroup's creation, and which cgroups matter is known only once they are
 * sampled. So the ledger starts with a census of all. It reads those that are added again and
 * again, since the figure goes with the cgroup. It belongs to one thread.
 */
#pragma once

#include "profile/summary.h"

#define QUOTA_LEDGER_MAX_CGROUPS 4096

struct container_namer {
	/* Fills in the names of process->container, if they are known. */
	void (*describe)(void *context, struct summary_process *process);
	void *context;
};

struct quota_ledger;

/* Takes the census of the hierarchy at mount, which is borrowed. */
struct quota_ledger *quota_ledger_new(const char *mount, struct container_namer namer);
void quota_ledger_free(struct quota_ledger *ledger);

/* Follows that cgroup and its ancestors. The path is as in proc/cpu_cgroups.h. */
void quota_ledger_add(struct quota_ledger *ledger, const char *path, uint64_t now_ns);

/*
 * Reads those that are due, and returns when the next is; or UINT64_MAX. It forgets those that are
 * long gone and were never held back.
 */
uint64_t quota_ledger_read_due(struct quota_ledger *ledger, uint64_t now_ns);
void quota_ledger_read_all(struct quota_ledger *ledger, uint64_t now_ns);

/* Those that were held back, but for those that were gone before since_ns. It has no steal. */
struct withheld_cpu quota_ledger_report(const struct quota_ledger *ledger, uint64_t since_ns);
