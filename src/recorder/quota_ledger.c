#include "recorder/quota_ledger.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/table.h"
#include "container/id.h"
#include "proc/cpu_cgroups.h"
#include "proc/cpu_stat.h"
#include "proc/membership.h"

/* Between two readings of a cgroup that is held back, that has a quota and work, or neither. */
#define THROTTLED_PAUSE_NS (250 * NS_PER_MS)
#define ACTIVE_PAUSE_NS NS_PER_S
#define QUIET_PAUSE_NS (4 * NS_PER_S)
/* For so long, a unit that is restarted still adds to the periods of its last life. */
#define GONE_KEPT_NS (60 * NS_PER_S)
#define MAX_PATH_BYTES 1024
#define MAX_CONTAINERS_BELOW 8
#define POD_UID_DIGITS 32

struct entry {
	char *path;
	struct summary_process own; /* of these, only the container and its names are used */
	VECTOR(struct summary_process) below;
	ino_t inode; /* a unit that is restarted has a new cgroup at the same path */
	struct cpu_stat last, sum;
	double quota_cpus;
	uint64_t added_ns, pause_ns, due_ns;
	uint64_t gone_ns; /* or 0 */
};

struct quota_ledger {
	const char *mount;
	struct container_namer namer;
	struct table census; /* by inode: the figures at the start, unless they were 0 */
	bool has_whole_census;
	struct table entries; /* by a hash of the path */
};

static bool count_in_census(void *census, const char *directory, ino_t inode)
{
	struct cpu_stat figures;

	if (cpu_stat_read(directory, &figures) == 0 && (figures.periods || figures.throttled_ns))
		*(struct cpu_stat *)table_insert(census, &inode, NULL) = figures;
	return true;
}

struct quota_ledger *quota_ledger_new(const char *mount, struct container_namer namer)
{
	struct quota_ledger *ledger = xmalloc(sizeof(*ledger));

	*ledger = (struct quota_ledger){ .mount = mount,
					 .namer = namer,
					 .census = TABLE_OF(ino_t, struct cpu_stat),
					 .entries = TABLE_OF(uint64_t, struct entry) };
	ledger->has_whole_census = cpu_cgroups_for_each(mount, count_in_census, &ledger->census);
	return ledger;
}

static void entry_done(struct entry *entry)
{
	free(entry->path);
	summary_process_done(&entry->own);
	vector_for_each(container, &entry->below)
		summary_process_done(container);
	vector_done(&entry->below);
}

void quota_ledger_free(struct quota_ledger *ledger)
{
	table_for_each(struct entry, entry, &ledger->entries)
		entry_done(entry);
	table_done(&ledger->entries);
	table_done(&ledger->census);
	free(ledger);
}

/*
 * A cgroup that a whole census lacks had nothing yet. Else, what it has may be older than the run.
 */
static struct cpu_stat figures_at_start(const struct quota_ledger *ledger, ino_t inode,
					struct cpu_stat now)
{
	const struct cpu_stat *counted = table_find(&ledger->census, &inode);

	if (counted)
		return *counted;
	return ledger->has_whole_census ? (struct cpu_stat){ 0 } : now;
}

static void name_container(const struct quota_ledger *ledger, struct summary_process *container)
{
	if (!container->container || container->container_name)
		return;

	struct summary_process named = { .container = TAKE(container->container) };

	ledger->namer.describe(ledger->namer.context, &named);
	summary_process_done(container);
	*container = named;
}

static void name_containers(const struct quota_ledger *ledger, struct entry *entry)
{
	name_container(ledger, &entry->own);
	vector_for_each(container, &entry->below)
		name_container(ledger, container);
}

static void read_entry(const struct quota_ledger *ledger, struct entry *entry, uint64_t now_ns)
{
	AUTO(free) char *directory = xasprintf("%s%s", ledger->mount, entry->path);
	struct cpu_stat figures, before = entry->sum;
	struct stat st;

	if (stat(directory, &st) < 0 || cpu_stat_read(directory, &figures) < 0) {
		entry->gone_ns = entry->gone_ns ?: now_ns;
		return;
	}
	if (st.st_ino != entry->inode)
		entry->last = figures_at_start(ledger, st.st_ino, figures);
	cpu_stat_add_growth(&entry->sum, entry->last, figures);
	entry->last = figures;
	entry->inode = st.st_ino;
	entry->gone_ns = 0;

	uint64_t longest_ns =
		entry->sum.periods > before.periods ? ACTIVE_PAUSE_NS : QUIET_PAUSE_NS;
	entry->pause_ns = MIN(2 * entry->pause_ns ?: THROTTLED_PAUSE_NS, longest_ns);
	if (entry->sum.throttled_ns > before.throttled_ns) {
		entry->pause_ns = THROTTLED_PAUSE_NS;
		entry->quota_cpus = cpu_stat_read_quota(directory) ?: entry->quota_cpus;
		name_containers(ledger, entry);
	}
	/* On a grid, so that one wake-up serves many. */
	entry->due_ns = now_ns - now_ns % entry->pause_ns + entry->pause_ns;
}

/* The innermost that the path lies in, from malloc(); or NULL. */
static char *container_of(const char *path)
{
	AUTO(free) char *copy = xstrdup(path);
	char id[CONTAINER_ID_SIZE] = "";

	for (char *rest = copy; rest;)
		container_id_of_cgroup(strsep(&rest, "/"), id);
	return id[0] ? xstrdup(id) : NULL;
}

static uint64_t key_of(const char *path)
{
	return hash_bytes(path, strlen(path));
}

static void drop(struct quota_ledger *ledger, uint64_t key)
{
	entry_done(table_find(&ledger->entries, &key));
	table_remove(&ledger->entries, &key);
}

static size_t count_gone(const struct quota_ledger *ledger)
{
	size_t count = 0;

	table_for_each(struct entry, entry, &ledger->entries)
		count += entry->gone_ns != 0;
	return count;
}

/*
 * That which has been held back least, and of those has not been sampled for the longest. Those
 * that are gone have a claim to half the room, or in time they would have all of it.
 */
static void drop_one(struct quota_ledger *ledger)
{
	bool spares_living = count_gone(ledger) > QUOTA_LEDGER_MAX_CGROUPS / 2;
	struct entry *least = NULL;

	table_for_each(struct entry, entry, &ledger->entries) {
		if (spares_living && !entry->gone_ns)
			continue;
		if (!least || (COMPARE(entry->sum.throttled_ns, least->sum.throttled_ns)
				       ?: COMPARE(entry->added_ns, least->added_ns)) < 0)
			least = entry;
	}
	if (least)
		drop(ledger, key_of(least->path));
}

static bool lacks_container(const struct entry *entry, const char *id)
{
	vector_for_each(container, &entry->below) {
		if (strcmp(container->container, id) == 0)
			return false;
	}
	return strcmp(entry->own.container ?: "", id) != 0;
}

/* container is that of the sampled process, or NULL. */
static void follow(struct quota_ledger *ledger, const char *path, const char *container,
		   uint64_t now_ns)
{
	uint64_t key = key_of(path);
	bool is_new;

	if (ledger->entries.count >= QUOTA_LEDGER_MAX_CGROUPS &&
	    !table_find(&ledger->entries, &key))
		drop_one(ledger);

	struct entry *entry = table_insert(&ledger->entries, &key, &is_new);
	if (is_new)
		*entry = (struct entry){ .path = xstrdup(path),
					 .own.container = container_of(path) };
	entry->added_ns = now_ns;
	if (container && entry->below.count < MAX_CONTAINERS_BELOW &&
	    lacks_container(entry, container)) {
		vector_push(&entry->below,
			    (struct summary_process){ .container = xstrdup(container) });
		if (entry->sum.throttled_ns)
			name_containers(ledger, entry);
	}
	if (is_new || entry->gone_ns)
		read_entry(ledger, entry, now_ns);
}

void quota_ledger_add(struct quota_ledger *ledger, const char *path, uint64_t now_ns)
{
	AUTO(free) char *container = container_of(path);
	AUTO(free) char *rest = xstrdup(path);

	for (;;) {
		char *slash = strrchr(rest, '/');

		if (strlen(rest) <= MAX_PATH_BYTES)
			follow(ledger, rest, container, now_ns);
		if (!slash)
			return;
		*slash = '\0';
	}
}

uint64_t quota_ledger_read_due(struct quota_ledger *ledger, uint64_t now_ns)
{
	VECTOR(uint64_t) with_nothing_to_tell = { 0 };
	uint64_t next_ns = UINT64_MAX;

	table_for_each(struct entry, entry, &ledger->entries) {
		if (!entry->gone_ns && entry->due_ns <= now_ns)
			read_entry(ledger, entry, now_ns);
		if (!entry->gone_ns)
			next_ns = MIN(next_ns, entry->due_ns);
		else if (!entry->sum.throttled_ns && entry->gone_ns + GONE_KEPT_NS < now_ns)
			vector_push(&with_nothing_to_tell, key_of(entry->path));
	}
	vector_for_each(key, &with_nothing_to_tell)
		drop(ledger, *key);
	vector_done(&with_nothing_to_tell);
	return next_ns;
}

void quota_ledger_read_all(struct quota_ledger *ledger, uint64_t now_ns)
{
	table_for_each(struct entry, entry, &ledger->entries) {
		if (!entry->gone_ns)
			read_entry(ledger, entry, now_ns);
	}
}

/* The kubelet's names are "podUID" and "kubepods-burstable-podUID.slice". */
static bool is_pod(const char *path)
{
	for (const char *at = strrchr(path, '/'); at && (at = strstr(at, "pod")); at++) {
		if (strspn(at + strlen("pod"), "0123456789abcdef-_") >= POD_UID_DIGITS)
			return true;
	}
	return false;
}

static char *copy_if_known(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

static struct over_quota describe(const struct entry *entry)
{
	const struct summary_process *of_pod = &entry->own;
	struct over_quota told = { .cgroup = xstrdup(entry->path[0] ? entry->path : "/"),
				   .unit = membership_unit_of(entry->path),
				   .container = copy_if_known(entry->own.container),
				   .container_name = copy_if_known(entry->own.container_name),
				   .over_quota_ns = entry->sum.throttled_ns,
				   .periods = entry->sum.periods,
				   .periods_over_quota = entry->sum.throttled_periods,
				   .quota_cpus = entry->quota_cpus };

	vector_for_each(container, &entry->below) {
		vector_push(&told.containers_below,
			    xstrdup(container->container_name ?: container->container));
		if (container->pod && is_pod(entry->path))
			of_pod = container;
	}
	told.pod_namespace = copy_if_known(of_pod->pod_namespace);
	told.pod = copy_if_known(of_pod->pod);
	return told;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->sum.throttled_ns, a->sum.throttled_ns) ?: strcmp(a->path, b->path);
}

struct withheld_cpu quota_ledger_report(const struct quota_ledger *ledger, uint64_t since_ns)
{
	struct withheld_cpu report = { .knows_quotas = true };
	VECTOR(struct entry) throttled = { 0 };

	table_for_each(struct entry, entry, &ledger->entries) {
		if (entry->sum.throttled_ns && (!entry->gone_ns || entry->gone_ns >= since_ns))
			vector_push(&throttled, *entry);
	}
	vector_sort(&throttled, compare_entries);
	vector_for_each(entry, &throttled) {
		if (report.over_quota.count < WITHHELD_MAX_CGROUPS)
			vector_push(&report.over_quota, describe(entry));
		else
			report.over_quota_left_out++;
	}
	vector_done(&throttled);
	return report;
}
