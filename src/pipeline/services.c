#include "pipeline/services.h"

#include <limits.h>
#include <string.h>

#include "base/table.h"
#include "base/threads/thread.h"
#include "proc/maps.h"
#include "proc/procfs.h"
#include "runtime/app_name.h"

#define IDLE_NS (10 * NS_PER_S)
#define IDLE_CGROUP_NS (600 * NS_PER_S)
#define MAX_CGROUPS 4096
/* A class path comes before the main class, and can be very long. */
#define MAX_COMMAND_BYTES (256 * KIB)
#define ROOT_CGROUP_ID 1 /* which all processes are in where cgroup v2 is not used */

/* A sample that differs in any of these may be of another app or unit. It has no padding. */
struct key {
	struct program_mark mark;
	pid_t pid;
	uint32_t unused;
	char comm[COMM_SIZE];
};

struct reading {
	struct service service;
	struct key key;
};

struct entry {
	struct reading *reading;
	uint64_t sampled_ns;
	bool is_settled;
};

struct services {
	pthread_mutex_t lock;
	struct table by_key;
	struct table by_cgroup_id; /* the same, for processes that are gone before they are read */
};

/* The file's name, or NULL. */
static const char *read_executable(pid_t tid, char target[PATH_MAX])
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);

	ssize_t len = readlink(path, target, PATH_MAX - 1);
	if (len <= 0)
		return NULL;
	target[len] = '\0';
	target[maps_path_len(target)] = '\0';
	return basename(target);
}

static char *read_app(const struct key *key)
{
	AUTO(free) char *words = xmalloc(MAX_COMMAND_BYTES);
	char target[PATH_MAX], name[APP_NAME_SIZE], comm[2 * COMM_SIZE];
	pid_t tid = key->pid;
	const char *executable = read_executable(tid, target);

	if (!executable && (tid = procfs_live_thread(key->pid)) > 0)
		executable = read_executable(tid, target);

	ssize_t len = tid > 0 ? procfs_read(tid, "cmdline", words, MAX_COMMAND_BYTES) : 0;
	if (len <= 0)
		return NULL;
	app_name_of(executable ?: key->comm, key->comm, words, (size_t)len, name);
	explicit_bzero(words, (size_t)len);

	/* Otherwise it has gone on to another program. */
	bool is_same = procfs_read(key->pid, "comm", comm, sizeof(comm)) >= 0 &&
		       strcmp(comm, key->comm) == 0;
	return is_same ? xstrdup(name) : NULL;
}

static void run(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, service.job);
	char text[MEMBERSHIP_TEXT_BYTES];

	if (procfs_read(reading->key.pid, "cgroup", text, sizeof(text)) > 0)
		reading->service.membership = membership_parse(text);
	if (!reading->key.mark.is_in_exec)
		reading->service.app = read_app(&reading->key);
}

static void destroy(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, service.job);

	free(reading->service.app);
	membership_done(&reading->service.membership);
	free(reading);
}

static struct reading *reading_new(const struct key *key)
{
	struct reading *reading = xzalloc(sizeof(*reading));

	reading->key = *key;
	job_init(&reading->service.job, JOB_DOMAIN_PROCESS(key->pid), run, destroy);
	return reading;
}

struct services *services_new(void)
{
	struct services *services = xzalloc(sizeof(*services));

	pthread_mutex_init(&services->lock, NULL);
	services->by_key = TABLE_OF(struct key, struct entry);
	services->by_cgroup_id = TABLE_OF(uint64_t, struct entry);
	return services;
}

void services_free(struct services *services)
{
	services_tidy(services, UINT64_MAX);
	table_done(&services->by_key);
	table_done(&services->by_cgroup_id);
	pthread_mutex_destroy(&services->lock);
	free(services);
}

static struct key key_of(const struct traced_sample *sample)
{
	struct key key = { .mark = sample->origin.mark, .pid = sample->origin.pid };

	memcpy(key.comm, sample->origin.comm, strnlen(sample->origin.comm, COMM_SIZE - 1));
	return key;
}

static struct entry *entry_of(struct services *services, const struct key *key, uint64_t time_ns)
{
	struct entry *entry = table_insert(&services->by_key, key, NULL);

	if (!entry->reading) {
		entry->reading = reading_new(key);
		job_start(&entry->reading->service.job);
	}
	entry->sampled_ns = MAX(entry->sampled_ns, time_ns);
	return entry;
}

void services_see(struct services *services, const struct traced_sample *sample)
{
	struct key key = key_of(sample);

	LOCK_SCOPE(&services->lock);
	entry_of(services, &key, sample->time_ns);
}

static char *copy_of(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

/* Takes note of the cgroup, or fills it in from another process that was in it. */
static void share_membership(struct services *services, struct reading *reading, uint64_t time_ns)
{
	struct membership *own = &reading->service.membership;
	uint64_t id = reading->key.mark.cgroup_id;
	struct entry *known = table_find(&services->by_cgroup_id, &id);

	if (!own->cgroup && known) {
		const struct membership *other = &known->reading->service.membership;

		*own = (struct membership){ copy_of(other->cgroup), copy_of(other->unit) };
	} else if (own->cgroup && id > ROOT_CGROUP_ID &&
		   (known || services->by_cgroup_id.count < MAX_CGROUPS)) {
		known = table_insert(&services->by_cgroup_id, &id, NULL);
		if (known->reading)
			job_release(&known->reading->service.job);
		job_hold(&reading->service.job);
		known->reading = reading;
	}
	if (known)
		known->sampled_ns = time_ns;
}

static void settle(struct services *services, struct entry *entry)
{
	/* One that has stalled may yet write its answer, so another takes its place. */
	if (!job_has_run(&entry->reading->service.job)) {
		struct reading *blank = reading_new(&entry->reading->key);

		job_release(&entry->reading->service.job);
		entry->reading = blank;
	}

	struct reading *reading = entry->reading;
	const char *comm = reading->key.comm;

	/* Kernel threads have endless names, such as kworker/u8:3-events. */
	if (!reading->service.app)
		reading->service.app = xstrndup(comm, strcspn(comm, "/") ?: COMM_SIZE);
	share_membership(services, reading, entry->sampled_ns);
	entry->is_settled = true;
}

struct service *services_find(struct services *services, const struct traced_sample *sample)
{
	struct key key = key_of(sample);

	LOCK_SCOPE(&services->lock);
	struct entry *entry = entry_of(services, &key, sample->time_ns);

	if (!entry->is_settled && !job_has_run(&entry->reading->service.job)) {
		struct job *job = &entry->reading->service.job;

		job_hold(job);
		pthread_mutex_unlock(&services->lock);
		job_wait(job);
		job_release(job);
		pthread_mutex_lock(&services->lock);
		entry = entry_of(services, &key, sample->time_ns);
	}
	if (!entry->is_settled)
		settle(services, entry);
	return &entry->reading->service;
}

static bool is_recent(void *limit_ns, void *value)
{
	struct entry *entry = value;

	if (entry->sampled_ns >= *(const uint64_t *)limit_ns)
		return true;
	job_release(&entry->reading->service.job);
	return false;
}

void services_tidy(struct services *services, uint64_t horizon_ns)
{
	uint64_t limit_ns = horizon_ns - MIN(horizon_ns, IDLE_NS);

	table_sweep(&services->by_key, &services->lock, is_recent, &limit_ns);
	limit_ns = horizon_ns - MIN(horizon_ns, IDLE_CGROUP_NS);
	table_sweep(&services->by_cgroup_id, &services->lock, is_recent, &limit_ns);
}
