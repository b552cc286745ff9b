#include "cli/report_job.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/plural.h"
#include "format/collapsed/count.h"
#include "format/input.h"
#include "profile/copy.h"
#include "profile/counts.h"

static int include(void *settings, const char *pattern, struct error *err)
{
	return filter_add(&((struct report_job *)settings)->filter, pattern, false, err);
}

static int exclude(void *settings, const char *pattern, struct error *err)
{
	return filter_add(&((struct report_job *)settings)->filter, pattern, true, err);
}

static int set_title(void *settings, const char *title, struct error *err)
{
	((struct report_job *)settings)->title = title;
	return 0;
}

const struct option_spec report_job_options[] = {
	{ 0, "include", "REGEX", "Keep only stacks that match, in a frame or as a;b;c; repeatable",
	  .apply = include },
	{ 0, "exclude", "REGEX", "Drop stacks that match; repeatable", .apply = exclude },
	{ 0, "reverse", NULL, "Turn stacks leaf first, to see who calls a function",
	  OPTION_SETS(struct report_job, reverses) },
	{ 0, "title", "TEXT", "The heading of a flame graph or table", .apply = set_title },
	{ 0 },
};

static bool is_standard_stream(const char *path)
{
	return strcmp(path, "-") == 0;
}

const char *report_job_input_name(const char *path)
{
	return is_standard_stream(path) ? "stdin" : path;
}

static void warn_of(const char *name, const struct collapsed_notes *notes)
{
	for (size_t i = 0; i < MIN(notes->skipped, COLLAPSED_NOTED_LINES); i++)
		log_warning("%s: line %" PRIu64 " is no stack with a count; skipped", name,
			    notes->skipped_lines[i]);
	if (notes->skipped > COLLAPSED_NOTED_LINES)
		log_warning("%s: %" PRIu64 " lines were skipped in all", name, notes->skipped);
	if (notes->first_rounded_line)
		log_warning("%s: counts are rounded to %d decimals, first on line %" PRIu64, name,
			    COLLAPSED_MAX_DECIMALS, notes->first_rounded_line);
}

int report_job_read(const struct report_job *job, const char *path, struct tally *out,
		    struct error *err)
{
	const char *name = report_job_input_name(path);
	AUTO(profile_free) struct profile *profile = profile_new(INPUT_MAX_PROFILE_BYTES);
	AUTO(close)
	int fd = is_standard_stream(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					  : open(path, O_RDONLY | O_CLOEXEC);
	struct collapsed_notes notes;

	if (fd < 0)
		return error_sys(err, -errno, "cannot read %s", name);

	int rc = input_read(fd, profile, &notes, err);
	if (rc == 0 && counts_total(profile) > COUNTS_MAX_TOTAL)
		rc = counts_refuse(err);
	if (rc < 0)
		return error_wrap(err, rc, "%s", name);
	warn_of(name, &notes);
	log_verbose("read %zu stack%s from %s", profile_stack_count(profile),
		    plural(profile_stack_count(profile)), name);
	out->profile =
		job->filter.patterns.count ? filter_apply(&job->filter, profile) : TAKE(profile);
	out->total = counts_total(out->profile);
	return 0;
}

/* Options may come after files, too. */
static int parse(struct report_job *job, const struct option_group *groups, char *const *words,
		 struct error *err)
{
	struct operands rest = { .words = words };
	size_t stdin_uses = 0;

	while (rest.words[0]) {
		int rc = rest.after_dashes ? 0 : option_parse(groups, rest.words, job, &rest, err);

		if (rc < 0)
			return rc;
		if (rest.words[0]) {
			stdin_uses += is_standard_stream(rest.words[0]);
			vector_push(&job->paths, *rest.words++);
		}
	}
	return stdin_uses > 1 ? error_usage(err, -EINVAL, "stdin can be read only once") : 0;
}

static int open_outputs(struct outputs *outputs, struct error *err)
{
	int rc = outputs_open(outputs, err);

	if (rc < 0 || outputs->format || !isatty(STDOUT_FILENO))
		return rc;
	vector_for_each(output, &outputs->list) {
		if (is_standard_stream(output->path))
			return format_by_name("table", &output->format, err);
	}
	return 0;
}

static void describe_result(struct report_job *job)
{
	struct profile_info info = *profile_info(job->result.profile);

	if (job->title)
		info.title = job->title;
	info.shows_callers = job->reverses;
	profile_set_info(job->result.profile, &info);
	if (job->merge_notes.weighed)
		log_warning(
			"the profiles were sampled at different rates, so counts are now %s in %s",
			info.counted.type, info.counted.unit ? info.counted.unit : "its unit");
	if (job->merge_notes.assumed_period && !job->normalizes)
		log_warning(
			"only some of the profiles say what a sample stands for; all samples count alike");
	if (job->merge_notes.mixed_timing)
		log_warning(
			"only some of the profiles have time on a CPU; the others have waits alone");
	if (job->merge_notes.dropped_columns)
		log_warning("the profiles have different sample types, so only %s is kept",
			    info.counted.type ? info.counted.type : "the count of samples");
	if (!profile_stack_count(job->result.profile))
		log_warning(job->filter.patterns.count ? "no stack passes --include and --exclude"
						       : "there are no samples");
}

static bool write_result(struct report_job *job)
{
	const struct profile *profile = job->result.profile;
	AUTO(profile_free) struct profile *reversed = job->reverses ? copy_reversed(profile) : NULL;
	bool all_written = true;

	vector_for_each(output, &job->outputs.list) {
		struct outputs one = { .list = { .items = output, .count = 1 } };
		bool reverses = reversed && !output->format->turns_stacks;

		all_written &= outputs_write(&one, reverses ? reversed : profile, NULL);
	}
	return all_written;
}

int report_job_main(char *const *words, const struct command_help *help,
		    int (*compute)(struct report_job *job, struct error *err))
{
	struct report_job job = { 0 };
	struct error err;
	int status = EXIT_SUCCESS;
	int rc = parse(&job, help->groups, words, &err);

	if (rc == 0 && (job.general.wants_help || job.general.wants_version))
		rc = general_options_answer(&job.general, help, &err);
	else if (rc == 0)
		rc = open_outputs(&job.outputs, &err) ?: compute(&job, &err);

	if (rc < 0) {
		log_error("%s", err.text);
		status = (int)err.class;
	} else if (job.result.profile) {
		describe_result(&job);
		status = write_result(&job) ? EXIT_SUCCESS : ERROR_FAILED;
	}
	profile_free(job.result.profile);
	vector_done(&job.paths);
	filter_done(&job.filter);
	outputs_done(&job.outputs);
	return status;
}
