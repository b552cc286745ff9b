#include "cli/withheld_advice.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

#define MAX_CGROUPS 3
#define NOTABLE_QUOTA_ONE_IN 100 /* of the run */
#define LEAST_OVER_QUOTA_NS (10 * NS_PER_MS)
#define NOTABLE_STEAL_ONE_IN 20
#define LEAST_STEAL_NS (500 * NS_PER_MS) /* in a short run, one hiccup is a large share */

/* From malloc(). */
static char *name_of(const struct over_quota *entry)
{
	AUTO(free)
	char *pod =
		entry->pod ? xasprintf("pod %s/%s", entry->pod_namespace ?: "", entry->pod) : NULL;
	const char *last = strrchr(entry->cgroup, '/');

	if (entry->container_name)
		return xasprintf("container %s%s%s", entry->container_name, pod ? " of " : "",
				 pod ?: "");
	if (pod)
		return TAKE(pod);
	if (entry->container)
		return xasprintf("container %.12s", entry->container);
	if (entry->unit && last && strcmp(last + 1, entry->unit) == 0)
		return xasprintf("unit %s", entry->unit);
	return xasprintf("cgroup %s", entry->cgroup);
}

static void advise_on_quota(const struct summary *summary, const struct over_quota *entry)
{
	size_t count = entry->containers_below.count;
	AUTO(free) char *name = name_of(entry);
	AUTO(free)
	char *below = count ? xasprintf(" (with container %s%s)", entry->containers_below.items[0],
					count > 1 ? " and others" : "")
			    : NULL;
	AUTO(free)
	char *quota = entry->quota_cpus > 0 ? xasprintf(" of %.3g", entry->quota_cpus) : NULL;

	log_info("%s%s was held back for %.2f s by its CPU quota%s, in %" PRIu64 " of %" PRIu64
		 " periods; raise the quota, or see the stacks that end in [throttled]%s",
		 name, below ?: "", (double)entry->over_quota_ns / NS_PER_S, quota ?: "",
		 entry->periods_over_quota, entry->periods,
		 quantity_has_waits(summary->quantity) ? "" : " with --mode off-cpu");
}

void withheld_advice_give(const struct summary *summary)
{
	const struct withheld_cpu *withheld = &summary->withheld;
	uint64_t least_ns = MAX(summary->duration_ns / NOTABLE_QUOTA_ONE_IN, LEAST_OVER_QUOTA_NS);

	for (size_t i = 0; i < MIN(withheld->over_quota.count, MAX_CGROUPS); i++) {
		if (withheld->over_quota.items[i].over_quota_ns >= least_ns)
			advise_on_quota(summary, &withheld->over_quota.items[i]);
	}
	if (withheld->steal_ns >= MAX(withheld->host_cpu_ns / NOTABLE_STEAL_ONE_IN, LEAST_STEAL_NS))
		log_info(
			"the hypervisor took %.1f%% of this host's CPU time (steal, %.2f s), which makes whatever ran seem slower; move the work to a less crowded or a dedicated machine",
			100 * (double)withheld->steal_ns / (double)withheld->host_cpu_ns,
			(double)withheld->steal_ns / NS_PER_S);
}
