#include "recorder/isolation.h"

#include "base/log.h"
#include "base/threads/job.h"
#include "container/id.h"
#include "proc/membership.h"
#include "recorder/selection.h"
#include "recorder/sieve.h"

/* A program pins its threads soon after its start, so the rests begin short. */
#define FIRST_REST_NS (5 * NS_PER_MS)
#define USUAL_REST_NS (NS_PER_S / 2)
#define LOOK_POLL_NS (5 * NS_PER_MS)
#define REST_PER_LOOK 500 /* for a host with many threads */

/* It has copies of the filters, since it may be left behind. */
struct look {
	struct job job;
	struct pid_list candidates, tids;
	struct sieve sieve;
	bool containers_only;

	struct pid_list processes; /* all that there are, for the next look */
	uint64_t cost_ns;
	int cpu_count;
	bool is_in_use[]; /* by CPU */
};

static bool is_in_container(pid_t pid)
{
	char text[MEMBERSHIP_TEXT_BYTES];

	procfs_read(pid, "cgroup", text, sizeof(text));
	return container_cgroup_in(text) != NULL;
}

static void note_cpus_of(struct look *look, pid_t pid)
{
	struct pid_list threads = { 0 };

	if (!look->tids.count)
		procfs_list_threads(pid, &threads);
	vector_for_each(tid, look->tids.count ? &look->tids : &threads) {
		int cpu = procfs_cpu_of(pid, *tid);

		if (cpu >= 0 && cpu < look->cpu_count)
			look->is_in_use[cpu] = true;
	}
	vector_done(&threads);
}

static void run_look(struct job *job)
{
	struct look *look = CONTAINER_OF(job, struct look, job);
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	sieve_apply(&look->sieve, &look->candidates);
	vector_for_each(pid, &look->candidates) {
		if (!look->containers_only || is_in_container(*pid))
			note_cpus_of(look, *pid);
	}
	procfs_list_pids(&look->processes);
	look->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void destroy_look(struct job *job)
{
	struct look *look = CONTAINER_OF(job, struct look, job);

	sieve_done(&look->sieve);
	vector_done(&look->candidates);
	vector_done(&look->tids);
	vector_done(&look->processes);
	free(look);
}

static struct job *start_look(const struct isolation *isolation)
{
	const struct capture_filter *filter = isolation->filter;
	int cpu_count = capture_cpus(isolation->capture)->count;
	struct look *look = xzalloc(sizeof(*look) + cpu_count * sizeof(bool));

	look->cpu_count = cpu_count;
	look->containers_only = filter->containers_only;
	sieve_init(&look->sieve, filter);
	for (size_t i = 0; i < filter->tid_count; i++)
		vector_push(&look->tids, filter->tids[i]);
	vector_for_each(pid, &isolation->processes) {
		if (capture_is_candidate(isolation->capture, *pid))
			vector_push(&look->candidates, *pid);
	}
	job_init(&look->job, JOB_DOMAIN_NONE, run_look, destroy_look);
	job_start(&look->job);
	return &look->job;
}

static bool spares_any(const struct cpu_choice *cpus)
{
	for (int cpu = 0; cpu < cpus->count; cpu++) {
		if (cpu_choice_spares(cpus, cpu))
			return true;
	}
	return false;
}

static void finish_look(struct isolation *isolation)
{
	AUTO(job_release) struct job *job = TAKE(isolation->look);
	struct look *look = CONTAINER_OF(job, struct look, job);
	const struct cpu_choice *cpus = capture_cpus(isolation->capture);
	struct error err;

	for (int cpu = 0; cpu < look->cpu_count; cpu++) {
		if (!look->is_in_use[cpu] || !cpu_choice_spares(cpus, cpu))
			continue;
		if (capture_add_cpu(isolation->capture, cpu, &err) < 0)
			log_warning("%s", err.text);
		else
			log_info(
				"the isolated CPU %d is included from now on, since a chosen process runs there",
				cpu);
	}
	vector_done(&isolation->processes);
	isolation->processes = look->processes;
	look->processes = (struct pid_list){ 0 };
	isolation->rest_ns = MIN(isolation->rest_ns * 3 / 2, USUAL_REST_NS);
	isolation->due_ns = spares_any(cpus) ? clock_now_ns() + isolation->rest_ns +
						       REST_PER_LOOK * look->cost_ns /
							       (USUAL_REST_NS / isolation->rest_ns)
					     : UINT64_MAX;
}

void isolation_init(struct isolation *isolation, struct capture *capture,
		    const struct capture_filter *filter)
{
	const struct cpu_choice *cpus = capture_cpus(capture);
	bool has_choice = !selection_is_whole_host(filter) || filter->containers_only;

	*isolation = (struct isolation){ capture, filter, .due_ns = UINT64_MAX,
					 .rest_ns = FIRST_REST_NS };
	if (cpus->is_by_user || !spares_any(cpus))
		return;
	if (has_choice) {
		procfs_list_pids(&isolation->processes);
		isolation->look = start_look(isolation);
		isolation->due_ns = 0;
		if (job_wait(isolation->look) == 0)
			finish_look(isolation);
	}

	AUTO(free) char *spared = cpu_choice_list_spared(cpus);
	if (spared)
		log_info(
			"leaving the isolated CPUs alone (%s)%s; to include them, name all CPUs with -C",
			spared, has_choice ? ", unless a chosen process runs there" : "");
}

void isolation_done(struct isolation *isolation)
{
	job_release(isolation->look);
	vector_done(&isolation->processes);
}

void isolation_check(struct isolation *isolation)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns < isolation->due_ns)
		return;
	isolation->due_ns = now_ns + MAX(LOOK_POLL_NS, isolation->rest_ns / 8);
	if (!isolation->look)
		isolation->look = start_look(isolation);
	else if (job_has_run(isolation->look))
		finish_look(isolation);
}
