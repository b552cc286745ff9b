#include "runtime/attachments.h"

#include <errno.h>
#include <string.h>

#include "process/code_pages.h"

#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (60 * NS_PER_S)

struct search {
	struct process *process;
	uint64_t time_ns;
	const struct open_runtimes *open;
	struct runtime_builds *builds;
	bool is_repeated;
};

const struct open_runtime *open_runtimes_find(const struct open_runtimes *open,
					      const struct runtime *runtime)
{
	const struct open_runtime *found = open->items;

	while (found->runtime != runtime)
		found++;
	return found;
}

static const struct attachment *find(const struct attachments *attachments,
				     const struct runtime *runtime)
{
	for (size_t i = 0; attachments && i < attachments->count; i++) {
		if (attachments->items[i].runtime == runtime)
			return &attachments->items[i];
	}
	return NULL;
}

struct candidate {
	const struct region *region;
	const struct runtime_build *build;
};

static bool is_wider_of_same_build(const void *context, const struct region *region)
{
	const struct candidate *candidate = context;
	const struct region *other = candidate->region;

	return region->claim && region->file_offset < candidate->build->end_offset &&
	       region->end - region->start > other->end - other->start &&
	       strcmp(region->claim->path, other->claim->path) == 0;
}

static void attach(const struct search *search, const struct region *region,
		   const struct runtime_build *build)
{
	struct process *process = search->process;
	const struct runtime *runtime = build->runtime;
	/* As lld lays a file out, the code's first page belongs to another segment too. */
	uint64_t middle = region->start + (region->end - region->start) / 2;
	const struct runtime_target target = { process->pid, search->time_ns, middle, build };
	struct attachment attachment = {
		.runtime = runtime,
		.state = open_runtimes_find(search->open, runtime)->shared,
		.is_of_executable = !build->place.is_library,
		.has_obstacle = build->obstacle != NULL,
	};
	size_t count = process->runtimes->count + 1;

	memcpy(attachment.version, build->version, sizeof(attachment.version));
	if (attachment.has_obstacle)
		runtime_builds_warn(search->builds, build, region->claim->path);
	else if (runtime->attach)
		attachment.state = runtime->attach(attachment.state, &target);
	process->runtimes = xreallocarray(process->runtimes, 1,
					  sizeof(struct attachments) + count * sizeof(attachment));
	process->runtimes->items[count - 1] = attachment;
	process->runtimes->count = count;
}

static int find_build(const struct search *search, struct file_claim *claim,
		      struct runtime_build *build)
{
	file_claim_wait(claim, UINT64_MAX);

	int rc = runtime_builds_find(search->builds, claim, build);
	if (rc != -EAGAIN || !search->is_repeated)
		return rc;

	AUTO(file_claim_release)
	struct file_claim *again =
		file_claim_new(claim->store, claim->pid, &claim->mapping, claim->time_ns, false);

	file_claim_wait(again, UINT64_MAX);
	return runtime_builds_find(search->builds, again, build);
}

/* Returns whether to stop. */
static bool consider(const void *context, const struct region *region)
{
	const struct search *search = context;
	struct process *process = search->process;
	struct runtime_build build;

	if (!region->claim || region->end - region->start < RUNTIME_MIN_CODE_BYTES)
		return false;

	int rc = find_build(search, region->claim, &build);
	/* A runtime may map a part of its code again, elsewhere and for a while, as V8 does. */
	if (rc == 0 && region->file_offset < build.end_offset &&
	    !find(process->runtimes, build.runtime) &&
	    !address_space_has(process->space, is_wider_of_same_build,
			       &(struct candidate){ region, &build }))
		attach(search, region, &build);
	/* A stall or a shortage may pass, and a process that has settled maps nothing more. */
	if (rc == -EAGAIN)
		process->runtimes->next_look_ns = search->time_ns + process->runtimes->pause_ns;
	return process->runtimes->count == MAX_ATTACHMENTS;
}

struct attachments *attachments_update(struct process *process, uint64_t time_ns,
				       const struct open_runtimes *open,
				       struct runtime_builds *builds)
{
	struct attachments *known = process->runtimes;
	bool is_due = known && time_ns >= known->next_look_ns;

	if (known && (known->count == MAX_ATTACHMENTS ||
		      (known->files_added == process->files_added && !is_due)))
		return known;
	if (!known) {
		known = process->runtimes = xzalloc(sizeof(*known));
		known->code_pages = code_pages_new(process->pid, remote_memory_open);
	}
	known->files_added = process->files_added;
	known->next_look_ns = UINT64_MAX;
	known->pause_ns = is_due ? MIN(2 * known->pause_ns, LONGEST_PAUSE_NS) : FIRST_PAUSE_NS;
	address_space_has(process->space, consider,
			  &(struct search){ process, time_ns, open, builds, is_due });
	return process->runtimes;
}

static bool has_file_name(const void *runtime, const struct region *region)
{
	return region->claim && runtime_has_file_name(runtime, region->claim->path);
}

static const struct runtime *principal_of(const struct process *process,
					  const struct open_runtimes *open)
{
	const struct runtime *of_library = NULL;

	vector_for_each(entry, open) {
		const struct runtime *runtime = entry->runtime;
		const struct attachment *attached = find(process->runtimes, runtime);

		/* The program outranks its libraries: Python may well embed a JVM. */
		if ((attached && attached->is_of_executable) ||
		    (process->executable &&
		     runtime_has_file_name(runtime, process->executable->path)))
			return runtime;
		if (attached || (runtime->file_names[0] &&
				 address_space_has(process->space, has_file_name, runtime)))
			of_library = runtime;
	}
	return of_library;
}

const struct runtime *attachments_principal(const struct process *process,
					    const struct open_runtimes *open, const char **version)
{
	const struct runtime *runtime = principal_of(process, open);
	const struct attachment *attached = find(process->runtimes, runtime);

	*version = attached ? attached->version : NULL;
	if (attached && !attached->has_obstacle && runtime->version)
		*version = runtime->version(attached->state);
	if (*version && !**version)
		*version = NULL;
	return runtime;
}

void attachments_detach(struct process *process)
{
	attachments_for_each(attachment, process->runtimes) {
		if (attachment->runtime->detach)
			attachment->runtime->detach(attachment->state);
	}
	if (process->runtimes)
		code_pages_free(process->runtimes->code_pages);
	free(TAKE(process->runtimes));
}
