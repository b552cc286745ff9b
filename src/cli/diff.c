#include "cli/diff.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cli/report_job.h"
#include "profile/diff.h"
#include "store/repeats.h"

#define MIN_EQUAL_SHARE 0.98

static const struct option_spec diff_options[] = {
	{ 0, "normalize", NULL, "Scale BEFORE to the total of AFTER, to compare shares",
	  OPTION_SETS(struct report_job, normalizes) },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "What to show", diff_options, 0 },
	{ NULL, report_job_options, 0 },
	{ "Names", naming_options, offsetof(struct report_job, naming) },
	{ "Gate", gate_options, offsetof(struct report_job, gate) },
	{ "Output", outputs_profile_options, offsetof(struct report_job, outputs) },
	{ "General", general_options, offsetof(struct report_job, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof diff [OPTIONS] BEFORE AFTER\n"
		"       hostprof diff [OPTIONS] FOLDER --since TIME [--until TIME]\n"
		"\n"
		"Compares two profiles, in any format that report reads; - is stdin. It prints an\n"
		"overview on a terminal, and otherwise lines of STACK BEFORE AFTER. With one\n"
		"folder of the agent, or one file, it compares that window with the equally long\n"
		"one before it. It needs no privilege.\n",
	.groups = groups,
	.closing = "Examples:\n"
		   "  hostprof diff --fail-if-grown 10 main.pb.gz branch.pb.gz\n"
		   "  hostprof diff --normalize v1.pb.gz v2.pb.gz -o change.html\n"
		   "\n"
		   "Exit status: 0 done, whether or not they differ; 1 failed; 2 wrong usage;\n"
		   "4 a function grew by more than --fail-if-grown.\n",
};

static int read_pair(struct report_job *job, struct tally *before, struct tally *after,
		     struct error *err)
{
	int rc = report_job_read(job, job->paths.items, 1, before, err);

	return rc < 0 ? rc : report_job_read(job, job->paths.items + 1, 1, after, err);
}

static int find_window(const struct report_job *job, struct sources *sources,
		       struct time_range *window, struct error *err)
{
	struct time_range data;
	int rc = query_window(&job->query, sources, window, err)
			 ?: sources_range(sources, &data, err);

	if (rc == 0)
		window->until_us = MIN(window->until_us, data.until_us);
	return rc;
}

static int run_on_windows(struct report_job *job, struct sources *sources, struct time_range window,
			  struct tally *before, struct tally *after, struct error *err)
{
	uint64_t length_us = MIN(window.until_us - window.from_us, window.from_us);
	struct time_range earlier = { window.from_us - length_us, window.from_us };
	int rc = query_run(&job->query, sources, earlier, before, &job->notes, err);

	if (rc < 0)
		return error_wrap(err, rc, "the window before");

	double before_s = (double)job->notes.covered_us / 1e6;

	job->notes.covered_us = 0;
	rc = query_run(&job->query, sources, window, after, &job->notes, err);

	double after_s = (double)job->notes.covered_us / 1e6;
	if (rc == 0 && !job->normalizes &&
	    MIN(before_s, after_s) < MIN_EQUAL_SHARE * MAX(before_s, after_s))
		log_warning(
			"the data covers %.1f s of the window and %.1f s of the one before; add --normalize to compare shares",
			after_s, before_s);
	return rc;
}

static int read_windows(struct report_job *job, struct tally *before, struct tally *after,
			struct error *err)
{
	struct sources sources = { .sample_index = job->sample_index };
	struct time_range window;
	int rc = sources_add(&sources, job->paths.items[0], err);

	job->query.allots_files = true;
	repeats_drop(&sources);
	if (rc == 0)
		rc = find_window(job, &sources, &window, err);
	if (rc == 0)
		rc = run_on_windows(job, &sources, window, before, after, err);
	sources_done(&sources);
	return rc;
}

static int compare_files(struct report_job *job, struct error *err)
{
	struct tally before = { 0 }, after = { 0 };
	const char *last = job->paths.count ? job->paths.items[job->paths.count - 1] : "-";
	bool compares_windows = job->paths.count == 1 && job->query.since.kind != WHEN_UNSET &&
				strcmp(last, "-") != 0;

	if (job->paths.count != 2 && !compares_windows)
		return error_usage(
			err, -EINVAL,
			"diff takes two profiles, BEFORE and AFTER, or one folder and --since; see hostprof diff --help");

	/* A diff has neither. */
	job->query.keeps_times = job->query.keeps_waits = job->query.keeps_addresses = false;

	int rc = (compares_windows ? read_windows : read_pair)(job, &before, &after, err);
	if (rc == 0 && (rc = merge_units(&before, &after, &job->notes.merge, err)) < 0)
		error_wrap(err, rc, "%s", strcmp(last, "-") == 0 ? "stdin" : last);
	if (rc == 0 && job->gate.is_set && job->notes.merge.assumed_period && !job->normalizes)
		rc = error_usage(
			err, -EINVAL,
			"--fail-if-grown: only one profile says at what rate it was sampled; keep both as pprof, or add --normalize");
	if (rc == 0)
		job->result.profile = diff_new(&before, &after, job->normalizes);
	profile_free(before.profile);
	profile_free(after.profile);
	return rc;
}

int diff_main(char *const *words)
{
	return report_job_main(words, &help, compare_files);
}
