#include "process/unmap_watch.h"

#include <sys/stat.h>

#include "proc/maps.h"

struct range {
	uint64_t start, end;
};

struct ranges {
	struct range *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct look {
	struct job job;
	pid_t pid;
	uint64_t started_ns;
	struct ranges files, all; /* sorted */
	bool is_whole;
	atomic_uint_fast64_t finished_ns;
};

static uint64_t own_root_device(void)
{
	static struct stat root;

	if (!root.st_ino)
		stat("/", &root);
	return root.st_dev;
}

static bool is_on_other_device(const void *context, const struct region *region)
{
	const struct file_claim *executable = context;
	uint64_t device = region->claim ? region->claim->mapping.device : 0;

	return device && device != own_root_device() &&
	       (!executable || device != executable->mapping.device);
}

bool unmap_watch_is_urgent(struct process *process)
{
	if (process->unmap_urgency == UNMAP_URGENCY_UNKNOWN)
		process->unmap_urgency =
			address_space_has(process->space, is_on_other_device, process->executable)
				? UNMAP_URGENT
				: UNMAP_NOT_URGENT;
	return process->unmap_urgency == UNMAP_URGENT;
}

static bool note_file(void *context, const struct mapping_event *mapping)
{
	struct look *look = context;

	if (file_claim_is_needed(mapping))
		vector_push(&look->files, (struct range){ mapping->start, mapping->end });
	vector_push(&look->all, (struct range){ mapping->start, mapping->end });
	return look->all.count < ADDRESS_SPACE_MAX_REGIONS;
}

static void run(struct job *job)
{
	struct look *look = CONTAINER_OF(job, struct look, job);

	look->is_whole = maps_read(look->pid, note_file, look) == 0 &&
			 look->all.count < ADDRESS_SPACE_MAX_REGIONS;
	look->finished_ns = clock_now_ns();
}

static void destroy(struct job *job)
{
	struct look *look = CONTAINER_OF(job, struct look, job);

	vector_done(&look->files);
	vector_done(&look->all);
	free(look);
}

void unmap_watch_start(struct process *process)
{
	if (process->unmap_look)
		return;

	struct look *look = xzalloc(sizeof(*look));
	job_init(&look->job, JOB_DOMAIN_PROCESS(process->pid), run, destroy);
	look->pid = process->pid;
	look->started_ns = process->last_unmap_look_ns = clock_now_ns();
	process->unmap_look = &look->job;
	job_start(&look->job);
}

static int compare_by_overlap(const void *key, const void *item)
{
	const struct region *region = key;
	const struct range *range = item;

	return (region->start >= range->end) - (region->end <= range->start);
}

static bool is_gone(const void *context, const struct region *region)
{
	const struct look *look = context;
	const struct ranges *seen = region->is_copy ? &look->all : &look->files;

	return region->claim && region->claim->time_ns < look->started_ns && seen->count &&
	       !bsearch(region, seen->items, seen->count, sizeof(struct range), compare_by_overlap);
}

void unmap_watch_finish(struct process *process, uint64_t horizon_ns)
{
	if (!process->unmap_look)
		return;

	const struct look *look = CONTAINER_OF(process->unmap_look, struct look, job);
	uint64_t finished_ns = look->finished_ns;
	if (finished_ns ? finished_ns > horizon_ns
			: horizon_ns < look->started_ns + JOB_DEADLINE_NS)
		return;
	if (finished_ns && look->is_whole && !process->has_exited) {
		address_space_remove(&process->space, is_gone, look);
		process->unmap_urgency = UNMAP_URGENCY_UNKNOWN;
	}
	job_release(TAKE(process->unmap_look));
}
