#include "recorder/uprobing.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/probes/probe_event.h"
#include "proc/membership.h"
#include "proc/procfs.h"
#include "recorder/sieve.h"

/* As docs/reference/performance.md has it. */
#define HEAP_CALL_COST \
	"until hostprof ends, each malloc there takes about 10 microseconds longer and each free 2, which can make a busy server 30 times slower"

static bool is_in_wanted_unit(const struct selector *filter, pid_t pid)
{
	char text[MEMBERSHIP_TEXT_BYTES];

	if (!selector_has_services(filter) || procfs_read(pid, "cgroup", text, sizeof(text)) <= 0)
		return !selector_has_services(filter);

	struct membership membership = membership_parse(text);
	bool passes =
		selector_passes_service(filter, &(struct identity){ .unit = membership.unit });

	membership_done(&membership);
	return passes;
}

/* As for a sample, the innermost container counts. */
static bool is_in_wanted_container(const struct uprobing *uprobing, pid_t pid)
{
	char text[MEMBERSHIP_TEXT_BYTES], id[CONTAINER_ID_SIZE] = "";

	if (!selector_has_containers(&uprobing->options->filter))
		return true;
	if (procfs_read(pid, "cgroup", text, sizeof(text)) <= 0)
		return false;
	container_id_of_cgroup(container_cgroup_in(text) ?: "", id);
	return pipeline_wants_container(uprobing->pipeline, id);
}

static void keep_chosen(void *context, struct pid_list *pids)
{
	const struct uprobing *uprobing = context;
	struct sieve sieve;
	size_t kept = 0;

	sieve_init(&sieve, &uprobing->options->capture.filter);
	sieve_apply(&sieve, pids);
	vector_for_each(pid, pids) {
		if (capture_is_candidate(uprobing->capture, *pid) &&
		    is_in_wanted_unit(&uprobing->options->filter, *pid) &&
		    is_in_wanted_container(uprobing, *pid))
			pids->items[kept++] = *pid;
	}
	pids->count = kept;
	sieve_done(&sieve);
}

static void tell_of_breakpoints(const struct uprobing *uprobing, const struct probe_event *event)
{
	size_t count = uprobe_placer_first_count(uprobing->placer);
	const char *ending = count == 1 ? "" : "es";

	if (event->kind == PROBE_UPROBE)
		log_info(
			"placed a breakpoint at %s in %zu process%s, and will in chosen ones that start later; it goes when hostprof ends",
			event->target, count, ending);
	else if (!count)
		log_info(
			"will place breakpoints in the allocators of chosen processes that start later; " HEAP_CALL_COST);
	else
		log_info(
			"placed breakpoints in the allocators of %zu process%s, and will in chosen ones that start later; " HEAP_CALL_COST,
			count, ending);
}

static void deliver(void *capture, struct event_list *events)
{
	capture_add_events(capture, events);
}

int uprobing_init(struct uprobing *uprobing, const struct recorder_options *options,
		  struct capture *capture, struct pipeline *pipeline, struct error *err)
{
	struct probe_event event;
	int rc = probe_event_of(&options->capture, &event, err);

	if (rc < 0 || !is_probed_in_user_mode(event.kind))
		return rc;
	*uprobing = (struct uprobing){ options, capture, .pipeline = pipeline };
	if (event.kind == PROBE_HEAP) {
		struct event_outlet outlet = { deliver, capture };

		uprobing->go_watch = go_watch_new(outlet);
		uprobing->heap =
			(struct heap_subject){ options->command, uprobing->go_watch, outlet };
	}

	struct uprobe_subject subject =
		event.kind == PROBE_HEAP
			? heap_subject_of(&uprobing->heap)
			: named_function_init(&uprobing->function, event.file, event.file_len,
					      event.target, options->command);
	rc = uprobe_placer_new(&(struct uprobe_placer_options){ subject,
								capture_probe_programs(capture),
								keep_chosen, uprobing },
			       &uprobing->placer, err);
	if (rc == 0)
		tell_of_breakpoints(uprobing, &event);
	return rc;
}

int uprobing_start(struct uprobing *uprobing, struct error *err)
{
	return uprobing->go_watch ? go_watch_start(uprobing->go_watch, err) : 0;
}

void uprobing_done(struct uprobing *uprobing)
{
	if (uprobing->placer)
		uprobe_placer_free(uprobing->placer);
	if (uprobing->go_watch)
		go_watch_free(uprobing->go_watch);
	named_function_done(&uprobing->function);
}

void uprobing_see(struct uprobing *uprobing, const struct event *event, bool selected)
{
	if (uprobing->go_watch)
		go_watch_see(uprobing->go_watch, event);
	if (uprobing->placer)
		uprobe_placer_see(uprobing->placer, event, selected);
}

void uprobing_stop(struct uprobing *uprobing, struct summary *summary)
{
	uint64_t end_ns = clock_now_ns();

	if (!uprobing->placer)
		return;
	summary->calls.late_uprobes = uprobe_placer_stop(uprobing->placer);
	if (uprobe_placer_has_living(uprobing->placer))
		pipeline_note_survivors(uprobing->pipeline, end_ns);
	if (uprobing->go_watch)
		go_watch_stop(uprobing->go_watch, &summary->heap);
}
