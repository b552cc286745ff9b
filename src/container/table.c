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

static bool hurry(void *context, void *value)
{
	(*(struct entry **)value)->next_search_ns = 0;
	return true;
}

void container_table_hurry(struct container_table *table)
{
	table_sweep(&table->by_id, &table->lock, hurry, NULL);
}

/* Those with a last use of 0 stay: their first sample is still on its way. */
static bool keep_if_used_since(void *use, void *value)
{
	struct entry *entry = *(struct entry **)value;

	if (!entry->last_use || entry->last_use > *(const uint64_t *)use)
		return true;
	entry_free(entry);
	return false;
}

struct uses {
	uint64_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

static bool list_use(void *uses, void *value)
{
	vector_push((struct uses *)uses, (*(struct entry **)value)->last_use ?: UINT64_MAX);
	return true;
}

static int compare_uses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool has_too_many(struct container_table *table)
{
	LOCK_SCOPE(&table->lock);
	return table->by_id.count > CONTAINER_TABLE_MAX_ENTRIES;
}

void container_table_trim(struct container_table *table)
{
	const size_t kept = CONTAINER_TABLE_MAX_ENTRIES * 3 / 4;
	struct uses uses = { 0 };

	if (!has_too_many(table))
		return;
	table_sweep(&table->by_id, &table->lock, list_use, &uses);
	vector_sort(&uses, compare_uses);
	if (uses.count > kept)
		table_sweep(&table->by_id, &table->lock, keep_if_used_since,
			    &uses.items[uses.count - kept - 1]);
	vector_done(&uses);
}

void container_table_keep(struct container_table *table, const char id[CONTAINER_ID_SIZE])
{
	LOCK_SCOPE(&table->lock);
	struct entry **entry = table_find(&table->by_id, id);

	if (entry)
		(*entry)->last_use = ++table->uses;
}

static bool expire(void *context, void *value)
{
	struct container_table *table = context;
	struct entry *entry = *(struct entry **)value;

	if (!entry->last_use)
		entry->last_use = ++table->uses;
	return keep_if_used_since(&table->uses_at_expiry, value);
}

void container_table_expire(struct container_table *table)
{
	table_sweep(&table->by_id, &table->lock, expire, table);
	table->uses_at_expiry = table->uses;
}
