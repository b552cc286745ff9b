#include "base/threads/job.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "base/macros.h"
#include "base/threads/affinity.h"
#include "base/threads/thread.h"

/* Two keep up with quick jobs. More are started only in place of those that are held up. */
#define PROMPT_WORKERS 2
#define MAX_WORKERS 64
#define HELD_UP_NS (20 * NS_PER_MS)
#define SPARE_PATIENCES 30 /* how long spare workers stay: a minute, as a rule */
#define MAX_QUEUED 65536
#define WAITING_ROOMS 13

struct worker {
	pthread_cond_t called;
	pid_t tid;
	int cpu; /* that it is kept on, or AFFINITY_ANY_CPU */
	bool busy, sleeps;
	uint64_t domain, since_ns;
	struct job *job; /* while it runs */
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t finished[WAITING_ROOMS]; /* by the job's address */
	struct job *first, *last;
	size_t queue_len;
	struct worker workers[MAX_WORKERS];
	size_t worker_count;
	uint64_t grown_ns;
	uint64_t patience_ns, last_deadline_ns;
} pool = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.finished = { [0 ... WAITING_ROOMS - 1] = PTHREAD_COND_INITIALIZER },
	.workers = { [0 ... MAX_WORKERS - 1] = { .called = PTHREAD_COND_INITIALIZER } },
	.patience_ns = JOB_DEADLINE_NS,
	.last_deadline_ns = UINT64_MAX,
};

void job_init(struct job *job, uint64_t domain, void (*run)(struct job *),
	      void (*destroy)(struct job *))
{
	*job = (struct job){ .run = run, .destroy = destroy, .domain = domain, .references = 1 };
}

void job_hold(struct job *job)
{
	atomic_fetch_add(&job->references, 1);
}

void job_release(struct job *job)
{
	if (job && atomic_fetch_sub(&job->references, 1) == 1)
		job->destroy(job);
}

void job_set_patience(uint64_t timeout_ns)
{
	LOCK_SCOPE(&pool.lock);
	pool.patience_ns = timeout_ns;

	uint64_t latest_ns = clock_now_ns() + timeout_ns;
	for (struct job *job = pool.first; job; job = job->next)
		job->deadline_ns = MIN(job->deadline_ns, latest_ns);
	for (size_t i = 0; i < pool.worker_count; i++) {
		struct job *job = pool.workers[i].job;

		if (job)
			job->deadline_ns = MIN(job->deadline_ns, latest_ns);
	}
}

void job_set_last_deadline(uint64_t deadline_ns)
{
	LOCK_SCOPE(&pool.lock);
	pool.last_deadline_ns = deadline_ns;
}

static bool cleans_up(uint64_t domain)
{
	return domain >> 61 == 1;
}

static bool is_stalled(uint64_t domain, uint64_t now_ns)
{
	if (domain == JOB_DOMAIN_NONE || cleans_up(domain))
		return false;
	for (size_t i = 0; i < pool.worker_count; i++) {
		const struct worker *worker = &pool.workers[i];

		if (worker->job && worker->domain == domain && now_ns >= worker->job->deadline_ns)
			return true;
	}
	return false;
}

static bool is_of_a_process(uint64_t domain)
{
	return domain >> 62 == 1;
}

/* So that neither one slow filesystem nor the many processes on it can take every thread. */
static bool has_its_share(uint64_t domain)
{
	size_t same = 0, of_processes = 0;

	for (size_t i = 0; domain != JOB_DOMAIN_NONE && i < pool.worker_count; i++) {
		same += pool.workers[i].busy && pool.workers[i].domain == domain;
		of_processes += pool.workers[i].busy && is_of_a_process(pool.workers[i].domain);
	}
	return same >= 2 * PROMPT_WORKERS ||
	       (is_of_a_process(domain) && of_processes >= MAX_WORKERS / 4 * 3);
}

/* The first job that can run now, or that is to be refused. */
static struct job *dequeue(uint64_t now_ns)
{
	struct job *before = NULL, *job = pool.first;

	while (job && has_its_share(job->domain) && !is_stalled(job->domain, now_ns)) {
		before = job;
		job = job->next;
	}
	if (!job)
		return NULL;
	*(before ? &before->next : &pool.first) = job->next;
	if (pool.last == job)
		pool.last = before;
	pool.queue_len--;
	return job;
}

/* Or each hold-up of a busy host would add threads for good. The last goes first. */
static bool is_spare(const struct worker *worker, uint64_t now_ns)
{
	return pool.worker_count > PROMPT_WORKERS &&
	       worker == &pool.workers[pool.worker_count - 1] &&
	       now_ns >= pool.grown_ns + SPARE_PATIENCES * pool.patience_ns;
}

static pthread_cond_t *waiting_room(const struct job *job)
{
	return &pool.finished[(uintptr_t)job / sizeof(max_align_t) % WAITING_ROOMS];
}

static void move(struct worker *worker, int cpu)
{
	if (worker->cpu != cpu)
		affinity_set(worker->tid, cpu);
	worker->cpu = cpu;
}

static void *work(void *argument)
{
	struct worker *self = argument;

	pthread_mutex_lock(&pool.lock);
	self->tid = gettid();
	for (bool was_called = false;;) {
		uint64_t now_ns = clock_now_ns();
		struct job *job = dequeue(now_ns);

		if (!job && !pool.first && is_spare(self, now_ns))
			break;
		if (!job) {
			for (self->sleeps = true; self->sleeps;)
				pthread_cond_wait(&self->called, &pool.lock);
			was_called = true;
			continue;
		}
		/* Whoever has lent it a CPU is about to need that again. */
		if (!was_called)
			move(self, AFFINITY_ANY_CPU);
		was_called = false;

		bool refused = job->state == JOB_REFUSED || is_stalled(job->domain, now_ns);
		self->busy = true;
		self->domain = job->domain;
		self->since_ns = now_ns;
		self->job = job;
		if (!refused) {
			job->state = JOB_RUNNING;
			job->deadline_ns = now_ns + pool.patience_ns;
			pthread_mutex_unlock(&pool.lock);
			job->run(job);
			pthread_mutex_lock(&pool.lock);
		}
		job->state = refused ? JOB_REFUSED : JOB_DONE;
		self->domain = JOB_DOMAIN_NONE;
		self->job = NULL;
		pthread_mutex_unlock(&pool.lock);
		pthread_cond_broadcast(waiting_room(job));
		job_release(job);
		pthread_mutex_lock(&pool.lock);
		self->busy = false;
	}
	pool.worker_count--;
	pthread_mutex_unlock(&pool.lock);
	return NULL;
}

static void add_worker(uint64_t now_ns)
{
	struct worker *worker = &pool.workers[pool.worker_count];
	pthread_t thread;

	worker->cpu = AFFINITY_ANY_CPU;
	if (thread_start_urgent(&thread, "hostprof-io", PRESSURE_NONE, work, worker) < 0)
		return;
	pthread_detach(thread);
	pool.worker_count++;
	pool.grown_ns = now_ns;
}

/* Returns one that sleeps, now on that CPU, for the caller to wake; or NULL. */
static struct worker *find_worker(int cpu, uint64_t now_ns)
{
	struct worker *sleeper = NULL;
	size_t prompt = 0, idle = 0;

	for (struct worker *worker = pool.workers; worker < pool.workers + pool.worker_count;
	     worker++) {
		idle += !worker->busy;
		prompt += now_ns < worker->since_ns + HELD_UP_NS;
		if (worker->sleeps && (!sleeper || worker->cpu == cpu || is_spare(worker, now_ns)))
			sleeper = worker;
	}
	if (sleeper) {
		sleeper->sleeps = false;
		move(sleeper, cpu);
	} else if (!idle && prompt < PROMPT_WORKERS && pool.worker_count < MAX_WORKERS) {
		add_worker(now_ns);
	}
	return sleeper;
}

/* Returns a worker to wake, or NULL. */
static struct worker *enqueue(struct job *job, int cpu)
{
	if (job->state != JOB_NEW)
		return job->state == JOB_QUEUED ? find_worker(cpu, clock_now_ns()) : NULL;

	uint64_t now_ns = clock_now_ns();
	if (is_stalled(job->domain, now_ns) ||
	    (pool.queue_len >= MAX_QUEUED && !cleans_up(job->domain))) {
		job->state = JOB_REFUSED;
		return NULL;
	}
	job_hold(job);
	job->state = JOB_QUEUED;
	job->deadline_ns = now_ns + pool.patience_ns;
	*(pool.last ? &pool.last->next : &pool.first) = job;
	pool.last = job;
	pool.queue_len++;
	return find_worker(cpu, now_ns);
}

static void start_on(struct job *job, int cpu)
{
	pthread_mutex_lock(&pool.lock);
	struct worker *worker = enqueue(job, cpu);
	pthread_mutex_unlock(&pool.lock);
	/* Under the lock, the worker would wake only to wait for that. */
	if (worker)
		pthread_cond_signal(&worker->called);
}

void job_start(struct job *job)
{
	start_on(job, AFFINITY_ANY_CPU);
}

/* Something more urgent may have taken the CPU that a worker is kept on. */
static void hurry_along(const struct job *job)
{
	for (size_t i = 0; i < pool.worker_count; i++)
		move(&pool.workers[i], AFFINITY_ANY_CPU);

	struct worker *worker =
		job->state == JOB_QUEUED ? find_worker(AFFINITY_ANY_CPU, clock_now_ns()) : NULL;
	if (worker)
		pthread_cond_signal(&worker->called);
}

int job_wait_until(struct job *job, uint64_t limit_ns)
{
	/* Ours is about to be free. Waking a thread on another costs more than most jobs do. */
	start_on(job, sched_getcpu());
	pthread_mutex_lock(&pool.lock);
	while (job->state == JOB_QUEUED || job->state == JOB_RUNNING) {
		uint64_t now_ns = clock_now_ns();
		uint64_t deadline_ns = MIN(job->deadline_ns, pool.last_deadline_ns);

		deadline_ns = MIN(deadline_ns, limit_ns);
		if (now_ns >= deadline_ns ||
		    (job->state == JOB_QUEUED && is_stalled(job->domain, now_ns)))
			break;

		struct timespec until = clock_deadline(MIN(deadline_ns, now_ns + HELD_UP_NS));
		if (pthread_cond_clockwait(waiting_room(job), &pool.lock, CLOCK_MONOTONIC, &until))
			hurry_along(job);
	}

	int rc = job->state == JOB_DONE ? 0 : -ETIMEDOUT;
	pthread_mutex_unlock(&pool.lock);
	return rc;
}

int job_wait(struct job *job)
{
	return job_wait_until(job, UINT64_MAX);
}

bool job_has_run(const struct job *job)
{
	LOCK_SCOPE(&pool.lock);
	return job->state == JOB_DONE;
}

bool job_cancel(struct job *job)
{
	LOCK_SCOPE(&pool.lock);
	if (job->state == JOB_RUNNING || job->state == JOB_DONE)
		return false;
	job->state = JOB_REFUSED;
	return true;
}

size_t job_count_stuck(uint64_t longer_than_ns)
{
	uint64_t now_ns = clock_now_ns();
	size_t count = 0;

	LOCK_SCOPE(&pool.lock);
	for (size_t i = 0; i < pool.worker_count; i++)
		count += pool.workers[i].job && pool.workers[i].since_ns + longer_than_ns < now_ns;
	return count;
}
