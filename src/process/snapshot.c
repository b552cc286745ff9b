#include "process/snapshot.h"

#include <errno.h>
#include <limits.h>

#include "base/memory_budget.h"
#include "proc/maps.h"

/* Most processes need no more than the first. */
#define STEP_BYTES (64 * KIB)

struct reading {
	struct snapshot *snapshot;
	char executable[PATH_MAX];
	size_t bytes, further_steps;
	bool was_refused;
};

static bool add_region(void *context, const struct mapping_event *mapping)
{
	struct reading *reading = context;
	struct snapshot *snapshot = reading->snapshot;
	struct file_claim *claim = NULL;

	if (!snapshot->regions.count) {
		char link[32];

		snprintf(link, sizeof(link), "/proc/%d/exe", mapping->tid);
		if (readlink(link, reading->executable, sizeof(reading->executable) - 1) < 0)
			reading->executable[0] = '\0';
	}
	if (file_claim_is_needed(mapping)) {
		claim = file_claim_new(snapshot->store, snapshot->pid, mapping, clock_now_ns(),
				       true);
		file_claim_start(claim);
	}
	if (claim && !snapshot->executable && strcmp(mapping->path, reading->executable) == 0)
		snapshot->executable = claim;
	vector_push(&snapshot->regions, region_of_mapping(mapping, claim));

	reading->bytes +=
		region_memory_bytes(&snapshot->regions.items[snapshot->regions.count - 1]);
	if (reading->bytes / STEP_BYTES > reading->further_steps) {
		reading->further_steps++;
		reading->was_refused = !memory_budget_allows(STEP_BYTES);
	}
	return snapshot->regions.count < ADDRESS_SPACE_MAX_REGIONS / 2 &&
	       reading->bytes < address_space_max_bytes() / 2 && !reading->was_refused;
}

static void run(struct job *job)
{
	struct reading reading = { .snapshot = CONTAINER_OF(job, struct snapshot, job) };

	reading.snapshot->rc = maps_read(reading.snapshot->pid, add_region, &reading);
	if (reading.was_refused)
		reading.snapshot->rc = -ENOMEM;
	reading.snapshot->finished_ns = clock_now_ns();
}

static void destroy(struct job *job)
{
	struct snapshot *snapshot = CONTAINER_OF(job, struct snapshot, job);

	vector_for_each(region, &snapshot->regions)
		file_claim_release(region->claim);
	vector_done(&snapshot->regions);
	file_store_release(snapshot->store);
	free(snapshot);
}

struct snapshot *snapshot_start(struct file_store *store, pid_t pid)
{
	struct snapshot *snapshot = xzalloc(sizeof(*snapshot));

	job_init(&snapshot->job, JOB_DOMAIN_PROCESS(pid), run, destroy);
	snapshot->store = file_store_hold(store);
	snapshot->pid = pid;
	snapshot->started_ns = clock_now_ns();
	job_start(&snapshot->job);
	return snapshot;
}
