#include "container/table.h"

#include <string.h>

#include "base/log.h"
#include "base/table.h"
#include "base/threads/job.h"
#include "base/threads/thread.h"
#include "base/vector.h"
#include "container/search.h"
#include "proc/in_root.h"

#define MIN_RETRY_NS (100 * NS_PER_MS)
#define MAX_RETRY_NS (30 * NS_PER_S)
/* No process has this pid, so the searches stall only each other. */
#define SEARCH_DOMAIN JOB_DOMAIN_PROCESS(0)

struct search_job {
	struct job job;
	char id[CONTAINER_ID_SIZE];
	int root_error;
	bool found;
	struct container_names names;
};

/* Once it is in the table, only the owning thread touches it. */
struct entry {
	struct container container;
	struct search_job *search; /* whose result has not been taken */
	uint64_t next_search_ns, last_use;
};

struct container_table {
	pthread_mutex_t lock;
	struct table by_id; /* under lock */
	uint64_t uses, uses_at_expiry;
	bool has_warned;
};

static void run_search(struct job *job)
{
	struct search_job *search = (struct search_job *)job;
	AUTO(close) int root_fd = in_root_open_root(1);

	search->root_error = MIN(root_fd, 0);
	search->found = root_fd >= 0 && container_search(root_fd, search->id, &search->names);
}

static void destroy_search(struct job *job)
{
	free(job);
}

static struct search_job *start_search(const char id[CONTAINER_ID_SIZE])
{
	struct search_job *search = xzalloc(sizeof(*search));

	memcpy(search->id, id, CONTAINER_ID_SIZE);
	job_init(&search->job, SEARCH_DOMAIN, run_search, destroy_search);
	job_start(&search->job);
	return search;
}

static void entry_free(struct entry *entry)
{
	if (entry->search)
		job_release(&entry->search->job);
	free(entry);
}

struct container_table *container_table_new(void)
{
	struct container_table *table = xzalloc(sizeof(*table));

	pthread_mutex_init(&table->lock, NULL);
	table->by_id = TABLE_OF(char[CONTAINER_ID_SIZE], struct entry *);
	return table;
}

void container_table_free(struct container_table *table)
{
	table_for_each(struct entry *, entry, &table->by_id)
		entry_free(*entry);
	table_done(&table->by_id);
	pthread_mutex_destroy(&table->lock);
	free(table);
}

/* Under the lock. */
static struct entry *find_or_add(struct container_table *table, const char id[CONTAINER_ID_SIZE])
{
	struct entry **slot = table_insert(&table->by_id, id, NULL);

	if (!*slot) {
		*slot = xzalloc(sizeof(**slot));
		memcpy((*slot)->container.id, id, CONTAINER_ID_SIZE);
		(*slot)->container.first_seen_ns = clock_now_ns();
		(*slot)->search = start_search(id);
	}
	return *slot;
}

void container_table_see(struct container_table *table, const char id[CONTAINER_ID_SIZE])
{
	LOCK_SCOPE(&table->lock);
	if (table->by_id.count < 2UL * CONTAINER_TABLE_MAX_ENTRIES)
		find_or_add(table, id);
}

static void finish_search(struct container_table *table, struct entry *entry)
{
	struct search_job *search = TAKE(entry->search);
	AUTO(job_release) struct job *job = &search->job;
	struct container *container = &entry->container;

	if (job_wait(job) < 0)
		return;
	if (search->root_error && !table->has_warned) {
		log_warning(
			"containers have ids but no names: cannot open /proc/1/root: %s; run as root with CAP_SYS_PTRACE",
			strerror(-search->root_error));
		table->has_warned = true;
	}
	container->is_named = search->found;
	container->names = search->names;
	if (search->found)
		log_verbose("container %.12s is %s", container->id, container->names.name);
}

static struct entry *use(struct container_table *table, const char id[CONTAINER_ID_SIZE])
{
	LOCK_SCOPE(&table->lock);
	struct entry *entry = find_or_add(table, id);

	entry->last_use = ++table->uses;
	return entry;
}

struct container *container_table_get(struct container_table *table,
				      const char id[CONTAINER_ID_SIZE])
{
	struct entry *entry = use(table, id);

	if (entry->search)
		finish_search(table, entry);
	if (!entry->container.is_named && clock_now_ns() >= entry->next_search_ns) {
		entry->search = start_search(id);
		finish_search(table, entry);

		uint64_t now_ns = clock_now_ns(), age_ns = now_ns - entry->container.first_seen_ns;
		entry->next_search_ns = now_ns + MIN(MAX_RETRY_NS, MIN_RETRY_NS + age_ns / 4);
	}
	return &entry->container;
}

void container_table_hurry(struct container_table *table)
{
	LOCK_SCOPE(&table->lock);
	table_for_each(struct entry *, entry, &table->by_id)
		(*entry)->next_search_ns = 0;
}

static int compare_last_use(const void *a, const void *b)
{
	const struct entry *first = *(struct entry *const *)a, *second = *(struct entry *const *)b;

	/* Those with 0 come last: their first sample is still on its way. */
	return COMPARE(first->last_use - 1, second->last_use - 1);
}

void container_table_trim(struct container_table *table)
{
	VECTOR(struct entry *) entries = { 0 };

	LOCK_SCOPE(&table->lock);
	if (table->by_id.count <= CONTAINER_TABLE_MAX_ENTRIES)
		return;
	table_for_each(struct entry *, entry, &table->by_id)
		vector_push(&entries, *entry);
	vector_sort(&entries, compare_last_use);
	vector_for_each(entry, &entries) {
		if (table->by_id.count <= CONTAINER_TABLE_MAX_ENTRIES * 3 / 4)
			break;
		table_remove(&table->by_id, (*entry)->container.id);
		entry_free(*entry);
	}
	vector_done(&entries);
}

void container_table_keep(struct container_table *table, const char id[CONTAINER_ID_SIZE])
{
	LOCK_SCOPE(&table->lock);
	struct entry **entry = table_find(&table->by_id, id);

	if (entry)
		(*entry)->last_use = ++table->uses;
}

void container_table_expire(struct container_table *table)
{
	VECTOR(struct entry *) idle = { 0 };

	LOCK_SCOPE(&table->lock);
	table_for_each(struct entry *, entry, &table->by_id) {
		if (!(*entry)->last_use)
			(*entry)->last_use = ++table->uses;
		if ((*entry)->last_use <= table->uses_at_expiry)
			vector_push(&idle, *entry);
	}
	vector_for_each(entry, &idle) {
		table_remove(&table->by_id, (*entry)->container.id);
		entry_free(*entry);
	}
	vector_done(&idle);
	table->uses_at_expiry = table->uses;
}
