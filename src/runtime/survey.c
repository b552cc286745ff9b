#include "runtime/survey.h"

#include "base/hash.h"
#include "base/table.h"
#include "files/file_claim.h"
#include "proc/maps.h"
#include "runtime/builds.h"

/* A process whose mappings cannot be read holds up only those of its own job. */
#define PROCESSES_PER_JOB 32
#define MAX_CLAIMS_PER_PROCESS 64

/* Lists the large files of some processes, as claims that have not been started. */
struct listing {
	struct job job;
	struct file_store *store;
	pid_t pids[PROCESSES_PER_JOB], pid;
	size_t pid_count, claims_left;
	VECTOR(struct file_claim *) claims;
};

struct survey {
	VECTOR(struct listing *) listings;
	VECTOR(struct file_claim *) claims; /* borrowed from those that have run */
	struct table firsts; /* by look_of(): the first of the claims on such a file */
};

static bool list_mapping(void *context, const struct mapping_event *mapping)
{
	struct listing *listing = context;

	if (mapping->end - mapping->start < RUNTIME_MIN_CODE_BYTES ||
	    !maps_path_is_file(mapping->path))
		return true;
	vector_push(&listing->claims,
		    file_claim_new(listing->store, listing->pid, mapping, clock_now_ns(), false));
	return --listing->claims_left;
}

static void run_listing(struct job *job)
{
	struct listing *listing = CONTAINER_OF(job, struct listing, job);

	for (size_t i = 0; i < listing->pid_count; i++) {
		listing->pid = listing->pids[i];
		listing->claims_left = MAX_CLAIMS_PER_PROCESS;
		maps_read(listing->pid, list_mapping, listing);
	}
}

static void destroy_listing(struct job *job)
{
	struct listing *listing = CONTAINER_OF(job, struct listing, job);

	vector_for_each(claim, &listing->claims)
		file_claim_release(*claim);
	vector_done(&listing->claims);
	file_store_release(listing->store);
	free(listing);
}

static void add_process(struct survey *survey, struct file_store *store, pid_t pid)
{
	size_t count = survey->listings.count;

	if (!count || survey->listings.items[count - 1]->pid_count == PROCESSES_PER_JOB) {
		struct listing *listing = xzalloc(sizeof(*listing));

		job_init(&listing->job, JOB_DOMAIN_NONE, run_listing, destroy_listing);
		listing->store = file_store_hold(store);
		vector_push(&survey->listings, listing);
	}

	struct listing *last = survey->listings.items[survey->listings.count - 1];
	last->pids[last->pid_count++] = pid;
}

static void list_files(struct survey *survey, uint64_t limit_ns)
{
	vector_for_each(listing, &survey->listings)
		job_start(&(*listing)->job);
	vector_for_each(listing, &survey->listings) {
		if (job_wait_until(&(*listing)->job, limit_ns) < 0)
			continue;
		vector_for_each(claim, &(*listing)->claims)
			vector_push(&survey->claims, *claim);
	}
}

/* Files that look alike may differ, which only leaves a runtime to be found at its first sample. */
static uint64_t look_of(const struct file_claim *claim)
{
	const struct mapping_event *mapping = &claim->mapping;
	const uint64_t traits[] = { mapping->device, mapping->inode, mapping->file_offset,
				    mapping->end - mapping->start, claim->path_hash };

	return hash_bytes(traits, sizeof(traits));
}

/* Hundreds of processes map the C library. So one of each kind goes first, and shows what it is. */
static void announce_files(struct survey *survey, uint64_t limit_ns)
{
	VECTOR(struct file_claim *) started = { 0 };

	vector_for_each(claim, &survey->claims) {
		struct file_claim **first =
			table_insert(&survey->firsts, &(uint64_t){ look_of(*claim) }, NULL);

		if (!*first)
			file_claim_start(*first = *claim);
	}
	vector_for_each(claim, &survey->claims) {
		struct file_claim **first =
			table_find(&survey->firsts, &(uint64_t){ look_of(*claim) });

		if (*first == *claim) {
			file_claim_wait(*claim, limit_ns);
		} else if (file_claim_is_watched(*first)) {
			file_claim_start(*claim);
			vector_push(&started, *claim);
		}
	}
	vector_for_each(claim, &started)
		file_claim_wait(*claim, limit_ns);
	vector_done(&started);
}

void survey_processes(struct file_store *store, const struct pid_list *pids, uint64_t limit_ns)
{
	struct survey survey = { .firsts = TABLE_OF(uint64_t, struct file_claim *) };
	uint64_t now_ns = clock_now_ns();

	vector_for_each(pid, pids)
		add_process(&survey, store, *pid);
	list_files(&survey, now_ns + (limit_ns - MIN(limit_ns, now_ns)) / 2);
	announce_files(&survey, limit_ns);

	vector_for_each(listing, &survey.listings)
		job_release(&(*listing)->job);
	vector_done(&survey.listings);
	vector_done(&survey.claims);
	table_done(&survey.firsts);
}
