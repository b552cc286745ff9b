#include "cli/options/outputs.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "format/summary_json.h"

static int add_output(void *settings, const char *path, struct error *err)
{
	vector_push(&((struct outputs *)settings)->list, (struct output){ .path = path });
	return 0;
}

static int set_format(void *settings, const char *name, struct error *err)
{
	return format_by_name(name, &((struct outputs *)settings)->format, err);
}

static int set_summary(void *settings, const char *path, struct error *err)
{
	((struct outputs *)settings)->summary_path = path;
	return 0;
}

const struct option_spec outputs_profile_options[] = {
	{ 'o', "output", "FILE", "Where the profile goes; repeatable; - is stdout (default)",
	  .apply = add_output },
	{ 0, "format", "NAME",
	  "collapsed, pprof, html, svg, firefox, otlp, overview, table or csv; else by FILE's ending",
	  .apply = set_format },
	{ 0 },
};

const struct option_spec outputs_summary_options[] = {
	{ 0, "summary", "FILE", "Write the account of the run, as JSON", .apply = set_summary },
	{ 0 },
};

/* --format rules a single output. Among several, it is for those whose endings say nothing. */
static int choose_formats(struct outputs *outputs, struct error *err)
{
	const struct format *fallback = outputs->format ? outputs->format : format_default();

	if (outputs->format && outputs->list.count == 1) {
		outputs->list.items[0].format = outputs->format;
		return 0;
	}
	vector_for_each(output, &outputs->list) {
		int rc = format_by_path(output->path, fallback, &output->format, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

int outputs_open(struct outputs *outputs, struct error *err)
{
	if (!outputs->list.count)
		add_output(outputs, "-", err);

	int rc = choose_formats(outputs, err);
	if (rc < 0)
		return rc;
	if (outputs->summary_path)
		add_output(outputs, outputs->summary_path, err);

	vector_for_each(output, &outputs->list) {
		rc = output_file_open(output->path, &output->file, err);
		if (rc < 0)
			return rc;
		for (const struct output *other = outputs->list.items; other < output; other++) {
			if (output_file_collides(other->file, output->file))
				return error_usage(err, -EINVAL,
						   "two outputs go to %s; give each its own file",
						   output_file_name(output->file));
		}
	}
	return 0;
}

int outputs_open_for_person(struct outputs *outputs, struct error *err)
{
	int rc = outputs_open(outputs, err);

	vector_for_each(output, &outputs->list) {
		if (rc == 0 && output->format && !outputs->format &&
		    strcmp(output->path, "-") == 0 && isatty(STDOUT_FILENO))
			rc = format_by_name("overview", &output->format, err);
	}
	return rc;
}

int outputs_check_counted(const struct outputs *outputs, struct column counted, struct error *err)
{
	vector_for_each(output, &outputs->list) {
		int rc = output->format ? format_check_counted(output->path, counted, err) : 0;

		if (rc < 0)
			return rc;
	}
	return 0;
}

bool outputs_use_stdout(const struct outputs *outputs)
{
	vector_for_each(output, &outputs->list) {
		if (output_file_is_stdout(output->file))
			return true;
	}
	return false;
}

bool outputs_are_abandoned(const struct outputs *outputs)
{
	vector_for_each(output, &outputs->list) {
		if (!output_file_is_abandoned(output->file))
			return false;
	}
	return true;
}

static int write_one(const struct output *output, const struct profile *profile,
		     const struct summary *summary, struct error *err)
{
	FILE *stream;
	int rc = output_file_begin(output->file, &stream, err);

	if (rc < 0)
		return rc;
	if (output->format)
		output->format->write(profile, stream);
	else
		summary_json_write(summary, stream);
	return output_file_commit(output->file, err);
}

bool outputs_write(struct outputs *outputs, const struct profile *profile,
		   const struct summary *summary)
{
	bool all_written = true;

	vector_for_each(output, &outputs->list) {
		struct error err;
		int rc = write_one(output, profile, summary, &err);

		if (rc == 0) {
			log_verbose("wrote %s", output_file_name(output->file));
		} else if (rc != -EPIPE) {
			log_error("%s", err.text);
			all_written = false;
		}
	}
	return all_written;
}

void outputs_done(struct outputs *outputs)
{
	vector_for_each(output, &outputs->list)
		output_file_free(output->file);
	vector_done(&outputs->list);
}
