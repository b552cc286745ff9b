/* Replays large hosts, one dimension changed at a time, and prints what each costs. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/log.h"
#include "replay.h"

#define USAGE "usage: replay [-r ROUNDS] [-n SAMPLES] [SCENARIO...]"
#define MAX_ROUNDS 15

struct scenario {
	const char *name;
	struct host_shape shape;
	unsigned int length; /* as a multiple of the samples that were asked for */
	bool as_agent;
};

/* CPUs, processes, stacks, mappings of a process, files, hertz. */
static const struct scenario scenarios[] = {
	{ "base", { 256, 10000, 10000, 20, 200, 99 }, 1, false },
	{ "cpus/10", { 26, 10000, 10000, 20, 200, 99 }, 1, false },
	{ "processes/10", { 256, 1000, 10000, 20, 200, 99 }, 1, false },
	{ "stacks*10", { 256, 10000, 100000, 20, 200, 99 }, 1, false },
	{ "mappings*10", { 256, 10000, 10000, 200, 200, 99 }, 1, false },
	{ "files*10", { 256, 10000, 10000, 20, 2000, 99 }, 1, false },
	{ "all*10", { 256, 10000, 100000, 200, 2000, 99 }, 1, false },
	{ "agent", { 256, 10000, 10000, 20, 200, 19 }, 2, true },
};

struct plan {
	VECTOR(const struct scenario *) chosen;
	size_t rounds;
	uint64_t samples;
};

static bool choose(struct plan *plan, const char *name)
{
	size_t before = plan->chosen.count;

	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		if (!name || strcmp(name, scenarios[i].name) == 0)
			vector_push(&plan->chosen, &scenarios[i]);
	}
	return plan->chosen.count > before;
}

static bool parse(int argc, char **argv, struct plan *plan)
{
	for (int option; (option = getopt(argc, argv, "r:n:")) != -1;) {
		if (option == 'r')
			plan->rounds = strtoul(optarg, NULL, 10);
		else if (option == 'n')
			plan->samples = strtoul(optarg, NULL, 10);
		else
			return false;
	}
	for (int i = optind; i < argc; i++) {
		if (!choose(plan, argv[i]))
			return false;
	}
	return plan->samples && plan->rounds && plan->rounds <= MAX_ROUNDS &&
	       (plan->chosen.count || choose(plan, NULL));
}

/* In a process of its own, whose peak memory is then that of this replay. cost is shared. */
static int run_apart(const struct scenario *scenario, uint64_t samples,
		     const struct libraries *libraries, struct replay_cost *cost, struct error *err)
{
	const struct replay_options options = { scenario->shape, samples * scenario->length,
						scenario->as_agent };
	pid_t child = fork();
	int status;

	if (child == 0) {
		signal(SIGINT, SIG_DFL);

		int rc = replay_run(&options, libraries, cost, err);

		if (rc < 0)
			log_error("%s", err->text);
		_exit(rc < 0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return error_sys(err, -errno, "run a replay");
	return status ? error_set(err, -ECHILD, "the replay of %s failed", scenario->name) : 0;
}

static int compare_unwinding(const void *a, const void *b)
{
	return COMPARE(((const struct replay_cost *)a)->unwind_us,
		       ((const struct replay_cost *)b)->unwind_us);
}

static double total_us(const struct replay_cost *cost)
{
	return cost->drain_us + cost->unwind_us + cost->write_us;
}

/* A row is the round whose unwinding time is the median. Ratios are to the first row. */
static void print_table(const struct plan *plan, struct replay_cost (*costs)[MAX_ROUNDS])
{
	const struct replay_cost *first = &costs[0][plan->rounds / 2];

	puts("              us/event  us/sample                                 % of a CPU             memory");
	puts("scenario         start  drain unwind (least, most) write  ratio  drain unwind busiest    MiB ratio  busiest thread");
	for (size_t i = 0; i < plan->chosen.count; i++) {
		const struct scenario *scenario = plan->chosen.items[i];
		const struct replay_cost *cost = &costs[i][plan->rounds / 2];
		double percent_per_us = scenario->shape.cpus * scenario->shape.frequency_hz / 1e4;

		qsort(costs[i], plan->rounds, sizeof(*cost), compare_unwinding);
		printf("%-13s %8.2f %6.2f %6.2f %6.2f %6.2f %5.2f %6.2f %6.1f %6.1f %7.1f %6.0f %5.2f  %s\n",
		       scenario->name, cost->start_us, cost->drain_us, cost->unwind_us,
		       costs[i][0].unwind_us, costs[i][plan->rounds - 1].unwind_us, cost->write_us,
		       total_us(cost) / total_us(first), cost->drain_us * percent_per_us,
		       cost->unwind_us * percent_per_us, cost->busiest_us * percent_per_us,
		       cost->peak_mib, cost->peak_mib / first->peak_mib, cost->busiest_name);
	}
}

static int run_plan(const struct plan *plan, struct error *err)
{
	struct replay_cost(*costs)[MAX_ROUNDS] =
		mmap(NULL, plan->chosen.count * sizeof(*costs), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct libraries libraries;
	size_t files = 0;

	if (costs == MAP_FAILED)
		return error_sys(err, -errno, "share memory");
	vector_for_each(scenario, &plan->chosen)
		files = MAX(files, (*scenario)->shape.files);

	signal(SIGINT, SIG_IGN); /* it ends the replay, and we remove the files */

	int rc = libraries_init(&libraries, files, err);
	for (size_t round = 0; round < plan->rounds; round++) {
		for (size_t i = 0; i < plan->chosen.count && rc == 0; i++)
			rc = run_apart(plan->chosen.items[i], plan->samples, &libraries,
				       &costs[i][round], err);
	}
	libraries_done(&libraries);
	if (rc == 0)
		print_table(plan, costs);
	return rc;
}

static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int main(int argc, char **argv)
{
	struct plan plan = { .rounds = 3, .samples = 150000 };
	struct error err;

	allow_many_files();
	int rc = parse(argc, argv, &plan) ? run_plan(&plan, &err) : error_set(&err, -EINVAL, USAGE);

	if (rc < 0)
		log_error("%s", err.text);
	vector_done(&plan.chosen);
	return rc < 0;
}
