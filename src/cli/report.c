#include "cli/report.h"

#include <errno.h>

#include "base/log.h"
#include "cli/repeated_input.h"
#include "cli/report_job.h"

static const struct option_group groups[] = {
	{ "What to show", report_job_options, 0 },
	{ "Output", outputs_profile_options, offsetof(struct report_job, outputs) },
	{ "General", general_options, offsetof(struct report_job, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof report [OPTIONS] [FILE...]\n"
		"\n"
		"Merges, filters and converts profiles: collapsed stacks and pprof, from any\n"
		"tool, gzipped or not. Without FILE, or for -, it reads stdin. It prints a table\n"
		"on a terminal, and collapsed stacks otherwise. It needs no privilege.\n",
	.groups = groups,
	.closing = "Examples:\n"
		   "  hostprof report cpu.pb.gz -o cpu.html\n"
		   "  hostprof report web-*.folded --include malloc --reverse -o callers.svg\n"
		   "\n"
		   "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
};

static int add_file(struct report_job *job, const char *path, struct error *err)
{
	if (!job->result.profile)
		return report_job_read(job, path, &job->result, err);

	struct tally part;
	int rc = report_job_read(job, path, &part, err);

	if (rc < 0)
		return rc;
	rc = merge_add(&job->result, &part, &job->merge_notes, err);
	profile_free(part.profile);
	return rc < 0 ? error_wrap(err, rc, "%s", report_job_input_name(path)) : 0;
}

static int merge_files(struct report_job *job, struct error *err)
{
	if (!job->paths.count && isatty(STDIN_FILENO))
		return error_usage(err, -EINVAL,
				   "name a profile, or pipe one in; see hostprof report --help");
	if (!job->paths.count)
		vector_push(&job->paths, "-");

	vector_for_each(path, &job->paths) {
		const char *original = repeated_input_of(job->paths.items, job->paths.count,
							 (size_t)(path - job->paths.items));
		int rc = original ? 0 : add_file(job, *path, err);

		if (original)
			log_verbose("%s is %s again, and counts once", *path, original);
		/* An idle host leaves an empty file, which should not spoil a fleet's merge. */
		if (rc == -ENODATA && job->paths.count > 1)
			log_warning("%s", err->text);
		else if (rc < 0)
			return rc;
	}
	return job->result.profile ? 0 : error_set(err, -ENODATA, "all the files are empty");
}

int report_main(char *const *words)
{
	return report_job_main(words, &help, merge_files);
}
