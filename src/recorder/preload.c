#include "recorder/preload.h"

#include "base/clock.h"
#include "base/threads/job.h"
#include "proc/procfs.h"
#include "recorder/selection.h"
#include "runtime/script/script.h"
#include "runtime/table.h"

#define MAX_PRELOADED 64
/* One process that hangs leaves time for the others, and many do not hold up the start. */
#define MAX_PRELOADING_NS (2 * JOB_DEADLINE_NS)

int preload_select(struct capture *capture, const struct capture_filter *filter,
		   struct pipeline *pipeline, struct error *err)
{
	struct pid_list chosen = { 0 }, others = { 0 };
	int rc = selection_apply(capture, filter, &chosen, err);
	uint64_t limit_ns = clock_now_ns() + MAX_PRELOADING_NS;

	for (size_t i = 0, preloaded = 0; rc == 0 && i < chosen.count; i++) {
		if (preloaded < MAX_PRELOADED && clock_now_ns() < limit_ns)
			preloaded += pipeline_preload(pipeline, chosen.items[i]);
		else
			vector_push(&others, chosen.items[i]);
	}
	/* Any process may yet take a chosen name, or move to a chosen cgroup. */
	if (!filter->pid_count && !filter->tid_count) {
		others.count = 0;
		procfs_list_pids(&others);
	}
	if (rc == 0)
		pipeline_survey(pipeline, &others);
	vector_done(&chosen);
	vector_done(&others);
	return rc;
}

void preload_all_samplers(struct capture *capture)
{
	for (unsigned int i = 0; runtime_table[i]; i++) {
		if (runtime_table[i]->script)
			capture_want_sampler(capture, i + 1, runtime_table[i]->script->sampler);
	}
}
