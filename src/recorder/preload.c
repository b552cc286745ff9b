#include "recorder/preload.h"

#include "proc/procfs.h"
#include "recorder/selection.h"

#define MAX_PRELOADED 32

struct choices {
	const struct capture_filter *filter;
	struct pipeline *pipeline;
	pid_t descendants[MAX_PRELOADED];
	size_t descendant_count;
};

static void on_chosen(void *context, pid_t pid)
{
	struct choices *choices = context;

	pipeline_consider_jvm(choices->pipeline, pid);
	for (size_t i = 0; i < choices->filter->pid_count; i++) {
		if (choices->filter->pids[i] == pid)
			return;
	}
	if (choices->descendant_count < MAX_PRELOADED)
		choices->descendants[choices->descendant_count++] = pid;
}

int preload_select(struct capture *capture, const struct capture_filter *filter,
		   struct pipeline *pipeline, struct error *err)
{
	struct choices choices = { .filter = filter, .pipeline = pipeline };
	int rc = selection_apply(capture, filter,
				 (struct selection_listener){ on_chosen, &choices }, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < MIN(filter->pid_count, MAX_PRELOADED); i++)
		pipeline_preload(pipeline, filter->pids[i]);
	for (size_t i = 0; i < choices.descendant_count; i++)
		pipeline_preload(pipeline, choices.descendants[i]);
	for (size_t i = 0; i < MIN(filter->tid_count, MAX_PRELOADED); i++) {
		pid_t owner = procfs_owner_of(filter->tids[i]);

		if (owner > 0)
			pipeline_preload(pipeline, owner);
	}
	return 0;
}
