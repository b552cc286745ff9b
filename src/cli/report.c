#include "cli/report.h"

#include <errno.h>

#include "cli/report_job.h"

static const struct option_group groups[] = {
	{ "What to show", report_job_options, 0 },
	{ "Names", naming_options, offsetof(struct report_job, naming) },
	{ "Output", outputs_profile_options, offsetof(struct report_job, outputs) },
	{ "General", general_options, offsetof(struct report_job, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof report [OPTIONS] [FILE...]\n"
		"\n"
		"Merges, filters and converts profiles: collapsed stacks and pprof, from any\n"
		"tool, gzipped or not. A FILE may be the agent's folder. Without FILE, or for -,\n"
		"it reads stdin. It also reads perf script's output and .cpuprofile. It prints an\n"
		"overview on a terminal, and collapsed stacks otherwise. It needs no privilege.\n",
	.groups = groups,
	.closing = "Examples:\n"
		   "  hostprof report cpu.pb.gz -o cpu.html\n"
		   "  hostprof report /var/lib/hostprof/profiles --since 10m --app shop.py\n"
		   "  hostprof report web-*.folded --include malloc --reverse -o callers.svg\n"
		   "\n"
		   "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
};

static int merge_files(struct report_job *job, struct error *err)
{
	if (!job->paths.count && isatty(STDIN_FILENO))
		return error_usage(err, -EINVAL,
				   "name a profile, or pipe one in; see hostprof report --help");
	if (!job->paths.count)
		vector_push(&job->paths, "-");
	return report_job_read(job, job->paths.items, job->paths.count, &job->result, err);
}

int report_main(char *const *words)
{
	return report_job_main(words, &help, merge_files);
}
