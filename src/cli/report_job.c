#include "cli/report_job.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "cli/failure.h"
#include "format/view/empty_heap.h"
#include "format/view/focus.h"
#include "profile/copy.h"
#include "store/repeats.h"

#define X(code, term, value_name, help)                                                      \
	static int set_##code(void *settings, const char *value, struct error *err)          \
	{                                                                                    \
		return query_set(&((struct report_job *)settings)->query, term, value, err); \
	}
FOR_EACH_QUERY_TERM(X)
#undef X

static int set_title(void *settings, const char *title, struct error *err)
{
	((struct report_job *)settings)->title = title;
	return 0;
}

static int set_callers(void *settings, const char *text, struct error *err)
{
	struct report_job *job = settings;

	if (job->focus_text)
		return error_usage(err, -EINVAL, "it takes one function");
	job->focus_text = text;
	return filter_add(&job->focus, text, false, err);
}

static int set_sample_index(void *settings, const char *name, struct error *err)
{
	((struct report_job *)settings)->sample_index = name;
	return 0;
}

const struct option_spec report_job_options[] = {
#define X(code, term, value_name, help) { 0, term, value_name, help, .apply = set_##code },
	FOR_EACH_QUERY_TERM(X)
#undef X
		{ 0, "reverse", NULL, "Turn stacks leaf first, to see who calls a function",
		  OPTION_SETS(struct report_job, reverses) },
	{ 0, "callers", "REGEX", "One function's callers and callees, merged",
	  .apply = set_callers },
	{ 0, "sample-index", "NAME", "Which value of pprof counts, or which event of perf script",
	  .apply = set_sample_index },
	{ 0, "title", "TEXT", "The heading of a flame graph or table", .apply = set_title },
	{ 0 },
};

static bool is_standard_stream(const char *path)
{
	return strcmp(path, "-") == 0;
}

int report_job_read(struct report_job *job, const char *const *paths, size_t count,
		    struct tally *out, struct error *err)
{
	struct sources sources = { .sample_index = job->sample_index };
	struct time_range window;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < count; i++) {
		const char *original = repeats_original_of(paths, count, i);

		if (original)
			log_verbose("%s is %s again, and counts once", paths[i], original);
		else
			rc = sources_add(&sources, paths[i], err);
	}
	repeats_drop(&sources);
	if (rc == 0)
		rc = query_window(&job->query, &sources, &window, err);
	if (rc == 0)
		rc = query_run(&job->query, &sources, window, out, &job->notes, err);
	sources_done(&sources);
	return rc;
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

static int open_outputs(struct report_job *job, struct error *err)
{
	int rc = outputs_open_for_person(&job->outputs, err);

	vector_for_each(output, &job->outputs.list) {
		if (rc == 0)
			query_cater_for(&job->query, output->format);
	}
	return rc;
}

static void warn_of_choice(const struct report_job *job)
{
	AUTO(free) char *emptiness = empty_heap_explain(job->result.profile);

	query_notes_log(&job->notes);
	if (profile_stack_count(job->result.profile)) {
		if (emptiness)
			log_warning("%s", emptiness);
		return;
	}
	if (job->query.filter.patterns.count && selector_is_set(&job->query.selector))
		log_warning("no stack of a process that matches passes --include and --exclude");
	else if (job->query.filter.patterns.count)
		log_warning("no stack passes --include and --exclude");
	else if (selector_has_short_id(&job->query.selector))
		log_warning(SELECTOR_SHORT_ID_ADVICE);
	else if (selector_is_set(&job->query.selector))
		log_warning(
			"no process matches; without the filters, --group-by unit,app or pod,container shows those that there are");
	else
		log_warning("%s", emptiness ?: "there are no samples");
}

static void describe_result(struct report_job *job)
{
	struct profile_info info = *profile_info(job->result.profile);

	if (job->title)
		info.title = job->title;
	info.shows_callers = job->reverses;
	profile_set_info(job->result.profile, &info);
	if (job->notes.merge.weighed)
		log_warning(
			"the profiles were sampled at different rates, so counts are now %s in %s",
			info.counted.type, info.counted.unit ? info.counted.unit : "its unit");
	if (job->notes.merge.assumed_period && !job->normalizes)
		log_warning(
			"only some of the profiles say what a sample stands for; all samples count alike");
	if (job->notes.merge.mixed_timing)
		log_warning(
			"only some of the profiles have time on a CPU; the others have waits alone");
	if (job->notes.merge.dropped_columns)
		log_warning("the profiles have different sample types, so only %s is kept",
			    info.counted.type ? info.counted.type : "the count of samples");
	if (job->notes.merge.added_heaps)
		log_info(
			"the heaps are added up, which suits different processes; for one process at two times, use diff on two files");
	warn_of_choice(job);
}

static int check_outputs(const struct report_job *job, struct error *err)
{
	if (!job->result.profile)
		return 0;
	return outputs_check_counted(&job->outputs, profile_info(job->result.profile)->counted,
				     err);
}

static int choose_focus(struct report_job *job, struct error *err)
{
	if (!job->focus_text || !job->result.profile)
		return 0;

	struct profile_info info = *profile_info(job->result.profile);
	size_t count;
	AUTO(free)
	char *name = focus_choose(job->result.profile, &job->focus, job->focus_text, &count);

	if (!name)
		return error_set(err, -ENOENT,
				 "--callers: no function matches '%s'; --format csv lists them all",
				 job->focus_text);
	if (count > 1)
		log_info("--callers: of %zu functions that match, this is %s", count, name);
	info.focus = name;
	profile_set_info(job->result.profile, &info);
	return 0;
}

/* What a format cannot show by itself is done to the stacks. NULL if there is nothing. */
static struct profile *shaped_for(const struct report_job *job, const struct format *format)
{
	const struct profile *profile = job->result.profile;
	const char *focus = profile_info(profile)->focus;

	if (focus)
		return format->shows_focus ? NULL
					   : focus_callers(profile, focus, !format->turns_stacks);
	return job->reverses && !format->turns_stacks ? copy_reversed(profile) : NULL;
}

static bool write_result(struct report_job *job)
{
	bool all_written = true;

	vector_for_each(output, &job->outputs.list) {
		struct outputs one = { .list = { .items = output, .count = 1 } };
		AUTO(profile_free) struct profile *shaped = shaped_for(job, output->format);

		all_written &= outputs_write(&one, shaped ?: job->result.profile, NULL);
	}
	return all_written;
}

static int finish(struct report_job *job)
{
	struct error err;

	describe_result(job);
	if (!write_result(job))
		return ERROR_FAILED;

	int rc = gate_judge(&job->gate, job->result.profile, &err);
	return rc >= 0 ? rc : failure_report(&err);
}

int report_job_main(char *const *words, const struct command_help *help,
		    int (*compute)(struct report_job *job, struct error *err))
{
	struct report_job job = { 0 };
	struct error err;
	int status = EXIT_SUCCESS;
	int rc = parse(&job, help->groups, words, &err);

	if (rc == 0)
		naming_start(&job.naming, &job.query);
	if (rc == 0 && (job.general.wants_help || job.general.wants_version))
		rc = general_options_answer(&job.general, help, &err);
	else if (rc == 0)
		rc = gate_check_options(&job.gate, &err) ?: open_outputs(&job, &err) ?: compute(&job, &err);
	if (rc == 0)
		rc = check_outputs(&job, &err) ?: choose_focus(&job, &err);
	naming_finish(&job.naming, rc == 0);

	if (rc < 0)
		status = failure_report(&err);
	else if (job.result.profile)
		status = finish(&job);
	profile_free(job.result.profile);
	vector_done(&job.paths);
	query_done(&job.query);
	filter_done(&job.focus);
	gate_done(&job.gate);
	outputs_done(&job.outputs);
	return status;
}
