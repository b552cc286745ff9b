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
	bool was_refused, may_have_moved_text;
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

	struct region region = region_of_mapping(mapping, claim);

	region.may_be_copy = moved_text_may_be(mapping);
	reading->may_have_moved_text |= region.may_be_copy;
	vector_push(&snapshot->regions, region);

	reading->bytes += region_memory_bytes(&region);
	if (reading->bytes / STEP_BYTES > reading->further_steps) {
		reading->further_steps++;
		reading->was_refused = !memory_budget_allows(STEP_BYTES);
	}
	return snapshot->regions.count < ADDRESS_SPACE_MAX_REGIONS / 2 &&
	       reading->bytes < address_space_max_bytes() / 2 && !reading->was_refused;
}

static bool is_suspect(const struct moved_text *found, const struct region *region)
{
	vector_for_each(suspect, &found->suspects) {
		if (suspect->start == region->start)
			return true;
	}
	return false;
}

static void add_moved_text(struct snapshot *snapshot)
{
	struct moved_text found = { 0 };

	moved_text_find(snapshot->store, snapshot->pid, &found);
	snapshot->is_undecided = found.is_undecided;
	vector_for_each(region, &snapshot->regions)
		region->may_be_copy &= found.is_undecided || is_suspect(&found, region);
	vector_for_each(copy, &found.copies) {
		file_claim_hold(copy->claim);
		vector_push(&snapshot->regions, *copy);
	}
	snapshot->executable = snapshot->executable ?: found.executable;
	moved_text_done(&found);
}

static void run(struct job *job)
{
	struct reading reading = { .snapshot = CONTAINER_OF(job, struct snapshot, job) };

	reading.snapshot->rc = maps_read(reading.snapshot->pid, add_region, &reading);
	if (reading.was_refused)
		reading.snapshot->rc = -ENOMEM;
	if (reading.snapshot->rc >= 0 && reading.snapshot->seeks_moved_text &&
	    reading.may_have_moved_text)
		add_moved_text(reading.snapshot);
	reading.snapshot->root = root_id_of(reading.snapshot->pid);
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

static struct snapshot *start(struct file_store *store, pid_t pid, bool seeks_moved_text)
{
	struct snapshot *snapshot = xzalloc(sizeof(*snapshot));

	job_init(&snapshot->job, JOB_DOMAIN_PROCESS(pid), run, destroy);
	snapshot->store = file_store_hold(store);
	snapshot->pid = pid;
	snapshot->seeks_moved_text = seeks_moved_text;
	snapshot->started_ns = clock_now_ns();
	job_start(&snapshot->job);
	return snapshot;
}

struct snapshot *snapshot_start(struct file_store *store, pid_t pid)
{
	return start(store, pid, true);
}

struct snapshot *snapshot_start_plain(struct file_store *store, pid_t pid)
{
	return start(store, pid, false);
}
