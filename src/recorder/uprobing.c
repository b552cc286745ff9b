#include "recorder/uprobing.h"

#include <fnmatch.h>
#include <libgen.h>
#include <string.h>

#include "base/io/small_file.h"
#include "capture/host/cgroup.h"
#include "capture/probes/probe_event.h"
#include "proc/membership.h"

static bool read_entry(pid_t pid, const char *name, char *text, size_t size)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return small_file_read(path, text, size) > 0;
}

static bool has_wanted_comm(const struct capture_filter *filter, pid_t pid)
{
	char comm[2 * COMM_SIZE];

	if (!filter->comm_glob_count || !read_entry(pid, "comm", comm, sizeof(comm)))
		return !filter->comm_glob_count;
	for (size_t i = 0; i < filter->comm_glob_count; i++) {
		if (fnmatch(filter->comm_globs[i], comm, 0) == 0)
			return true;
	}
	return false;
}

static bool is_in_wanted_unit(const struct selector *filter, pid_t pid)
{
	char text[MEMBERSHIP_TEXT_BYTES];

	if (!selector_has_services(filter) || !read_entry(pid, "cgroup", text, sizeof(text)))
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
	if (!read_entry(pid, "cgroup", text, sizeof(text)))
		return false;
	for (char *lines = text, *line; !id[0] && (line = strsep(&lines, "\n"));) {
		for (const char *name; (name = strsep(&line, "/"));)
			container_id_of_cgroup(name, id);
	}
	return pipeline_wants_container(uprobing->pipeline, id);
}

static void keep_chosen(void *context, struct pid_list *pids)
{
	const struct uprobing *uprobing = context;
	const struct capture_filter *filter = &uprobing->options->capture.filter;
	struct table in_cgroups = TABLE_OF(pid_t, char);
	size_t kept = 0;

	for (size_t i = 0; i < filter->cgroup_path_count; i++)
		cgroup_add_processes(filter->cgroup_paths[i], &in_cgroups);
	vector_for_each(pid, pids) {
		if (capture_is_candidate(uprobing->capture, *pid) &&
		    (!filter->cgroup_path_count || table_find(&in_cgroups, pid)) &&
		    has_wanted_comm(filter, *pid) &&
		    is_in_wanted_unit(&uprobing->options->filter, *pid) &&
		    is_in_wanted_container(uprobing, *pid))
			pids->items[kept++] = *pid;
	}
	pids->count = kept;
	table_done(&in_cgroups);
}

/* To free. Whoever types a relative path means it from where they stand. */
static char *absolute(const char *path, size_t len)
{
	AUTO(free) char *here = path[0] != '/' && memchr(path, '/', len) ? getcwd(NULL, 0) : NULL;

	return xasprintf("%s%s%.*s", here ?: "", here ? "/" : "", (int)len, path);
}

int uprobing_init(struct uprobing *uprobing, const struct recorder_options *options,
		  const struct capture *capture, struct pipeline *pipeline, struct error *err)
{
	struct probe_event event;
	int rc = probe_event_parse(probe_event_in(&options->capture), &event, err);

	if (rc < 0 || event.kind != PROBE_UPROBE)
		return rc;
	*uprobing = (struct uprobing){ options, capture, pipeline,
				       .file = absolute(event.file, event.file_len) };
	if (options->command && strchr(options->command, '/')) {
		AUTO(free) char *program = absolute(options->command, strlen(options->command));

		uprobing->folder = xstrdup(dirname(program));
	}
	uprobing->target =
		(struct uprobe_target){ uprobing->file, event.target, capture_probe_fd(capture) };
	return uprobe_placer_new(&(struct uprobe_placer_options){ &uprobing->target, 1,
								  uprobing->folder, keep_chosen,
								  uprobing },
				 &uprobing->placer, err);
}

void uprobing_done(struct uprobing *uprobing)
{
	if (uprobing->placer)
		uprobe_placer_free(uprobing->placer);
	free(uprobing->file);
	free(uprobing->folder);
}

void uprobing_see(struct uprobing *uprobing, const struct event *event, bool selected)
{
	if (uprobing->placer)
		uprobe_placer_see(uprobing->placer, event, selected);
}

uint64_t uprobing_stop(struct uprobing *uprobing)
{
	return uprobing->placer ? uprobe_placer_stop(uprobing->placer) : 0;
}
