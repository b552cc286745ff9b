#include "store/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/plural.h"
#include "format/collapsed/count.h"
#include "format/input.h"
#include "profile/counts.h"
#include "store/file_name.h"

#define USUAL_INTERVAL_US (UINT64_C(60) * 1000 * 1000)
#define LONGEST_LIKELY_INTERVAL_US (60 * USUAL_INTERVAL_US)

static bool is_stdin(const struct source *source)
{
	return strcmp(source->path, "-") == 0;
}

const char *source_name(const struct source *source)
{
	return is_stdin(source) ? "stdin" : source->path;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct source *)a)->path, ((const struct source *)b)->path);
}

/* *unreadable becomes the format of a file that is ours, but cannot be read back. */
static int add_files(struct sources *sources, const char *path, const struct format **unreadable,
		     struct error *err)
{
	AUTO(closedir) DIR *folder = opendir(path);
	size_t first = sources->list.count;

	if (!folder)
		return error_sys(err, -errno, "cannot read %s", path);
	sources->folder_count++;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const struct format *format = file_name_format(entry->d_name);

		if (format && !format->is_readable)
			*unreadable = format;
		if (format && format->is_readable)
			vector_push(
				&sources->list,
				(struct source){
					.path = xasprintf("%s%s%s", path,
							  path[strlen(path) - 1] == '/' ? "" : "/",
							  entry->d_name),
					.sample_index = sources->sample_index,
					.named_us = file_name_start_us(entry->d_name),
					.folder = sources->folder_count });
	}
	if (sources->list.count > first)
		qsort(sources->list.items + first, sources->list.count - first,
		      sizeof(struct source), compare_paths);
	return 0;
}

/* One that cannot be read may be no more than the spool, so it is only worth a warning. */
static void add_subfolders(struct sources *sources, const char *path,
			   const struct format **unreadable)
{
	AUTO(closedir) DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (entry->d_name[0] == '.' || file_name_format(entry->d_name))
			continue;

		AUTO(free) char *inner = xasprintf("%s/%s", path, entry->d_name);
		struct error err;
		struct stat st;

		if (stat(inner, &st) == 0 && S_ISDIR(st.st_mode) &&
		    add_files(sources, inner, unreadable, &err) < 0)
			log_warning("%s; skipped", err.text);
	}
}

static int add_folder(struct sources *sources, const char *path, struct error *err)
{
	const struct format *unreadable = NULL;
	size_t before = sources->list.count;

	add_subfolders(sources, path, &unreadable);

	int rc = add_files(sources, path, &unreadable, err);
	if (rc < 0 || sources->list.count > before)
		return rc;
	if (unreadable)
		return error_set(
			err, -ENODATA,
			"%s has only %s files, which cannot be read back; let the agent write pprof",
			path, unreadable->name);
	return error_set(
		err, -ENODATA,
		"%s has no profiles of the agent, such as hostprof-20260131T140000.123Z.pb.gz; to read other files, name them",
		path);
}

int sources_add(struct sources *sources, const char *path, struct error *err)
{
	AUTO(free) char *target = realpath(path, NULL); /* of latest.pb.gz */
	const char *name = basename(target ?: path);
	struct stat st;

	if (strcmp(path, "-") != 0 && stat(path, &st) == 0 && S_ISDIR(st.st_mode))
		return add_folder(sources, path, err);
	vector_push(&sources->list,
		    (struct source){ .path = xstrdup(path),
				     .sample_index = sources->sample_index,
				     .named_us = file_name_format(name) ? file_name_start_us(name)
									: 0 });
	return 0;
}

static void source_done(struct source *source)
{
	free(source->path);
	profile_free(source->profile);
}

void sources_add_latest(struct sources *sources, struct profile *profile)
{
	struct profile_info info = *profile_info(profile);

	/* Just after a start or a cut, it covers no time yet. */
	info.start_unix_ns = info.start_unix_ns ?: clock_read_ns(CLOCK_REALTIME);
	info.duration_ns = MAX(info.duration_ns, NS_PER_US);
	profile_set_info(profile, &info);

	struct time_range range = profile_range(profile);
	uint64_t named_us = info.start_unix_ns / NS_PER_MS * 1000;

	while (sources->list.count &&
	       sources->list.items[sources->list.count - 1].named_us >= named_us)
		source_done(&sources->list.items[--sources->list.count]);
	vector_push(&sources->list, (struct source){ xstrdup("the latest samples"), profile,
						     .range = range, .knows_range = true });
}

void sources_done(struct sources *sources)
{
	vector_for_each(source, &sources->list)
		source_done(source);
	vector_done(&sources->list);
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

static void warn_of_perf_script(const char *name, const struct perf_script_notes *notes)
{
	if (notes->skipped)
		log_warning("%s: line %" PRIu64 " is no part of a sample; %" PRIu64
			    " skipped in all",
			    name, notes->first_skipped_line, notes->skipped);
	if (notes->other_samples)
		log_warning("%s: only the event %s is read, which leaves out %" PRIu64
			    " sample%s; for another, use --sample-index %s",
			    name, notes->event, notes->other_samples, plural(notes->other_samples),
			    notes->other_event);
}

static int read_file(const struct source *source, struct profile **out, struct error *err)
{
	const char *name = source_name(source);
	AUTO(profile_free) struct profile *profile = profile_new(INPUT_MAX_PROFILE_BYTES);
	AUTO(close)
	int fd = is_stdin(source) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				  : open(source->path, O_RDONLY | O_CLOEXEC);
	struct input_notes notes;

	if (fd < 0)
		return error_sys(err, -errno, "cannot read %s", name);

	int rc = input_read(fd, source->sample_index, profile, &notes, err);
	if (rc == 0 && counts_total(profile) > COUNTS_MAX_TOTAL)
		rc = counts_refuse(err);
	if (rc < 0)
		return error_wrap(err, rc, "%s", name);
	warn_of(name, &notes.collapsed);
	warn_of_perf_script(name, &notes.perf_script);
	log_verbose("read %zu stack%s from %s", profile_stack_count(profile),
		    plural(profile_stack_count(profile)), name);
	*out = TAKE(profile);
	return 0;
}

static bool is_empty(struct time_range range)
{
	return range.from_us >= range.until_us;
}

/* Collapsed stacks have only their name. They end where the next begin, or when they were written.
 */
static struct time_range range_by_name(const struct source *source, const struct source *next,
				       const struct stat *st)
{
	uint64_t from_us = source->named_us, written_us = (uint64_t)st->st_mtim.tv_sec * 1000000 +
							  (uint64_t)st->st_mtim.tv_nsec / NS_PER_US;
	bool was_copied =
		written_us <= from_us || written_us > from_us + LONGEST_LIKELY_INTERVAL_US;
	uint64_t until_us = was_copied ? from_us + USUAL_INTERVAL_US : written_us;

	if (next && next->named_us > from_us &&
	    (next->named_us < until_us ||
	     (was_copied && next->named_us < from_us + LONGEST_LIKELY_INTERVAL_US)))
		until_us = next->named_us;
	return (struct time_range){ from_us, until_us };
}

/* A file that cannot be read has none, and its reading will say why. */
static struct time_range range_of(struct sources *sources, size_t index)
{
	struct source *source = &sources->list.items[index];
	const struct source *next =
		index + 1 < sources->list.count && source[1].folder == source->folder ? source + 1
										      : NULL;
	struct stat st = { 0 };

	if (source->knows_range)
		return source->range;
	source->knows_range = true;
	if (!is_stdin(source) && stat(source->path, &st) == 0 && S_ISREG(st.st_mode))
		source->range = input_peek_range(source->path);
	if (is_empty(source->range) && source->named_us)
		source->range = range_by_name(source, next, &st);
	return source->range;
}

/* Other tools write the time at a file's end, and a pipe can be read only once. */
static int learn_range(struct sources *sources, size_t index, struct error *err)
{
	struct source *source = &sources->list.items[index];

	if (!is_empty(range_of(sources, index)))
		return 0;

	int rc = source->profile ? 0 : read_file(source, &source->profile, err);
	if (rc < 0)
		return rc;
	source->range = profile_range(source->profile);
	if (is_empty(source->range))
		return error_usage(
			err, -EINVAL,
			"%s does not say when it was taken, so no time can be chosen in it; record to pprof, which does",
			source_name(source));
	return 0;
}

int sources_range(struct sources *sources, struct time_range *out, struct error *err)
{
	*out = (struct time_range){ 0 };
	for (size_t i = 0; i < sources->list.count; i++) {
		const struct source *source = &sources->list.items[i];
		bool is_inner = source->folder && i && i + 1 < sources->list.count &&
				source[-1].folder == source->folder &&
				source[1].folder == source->folder;
		int rc = is_inner ? 0 : learn_range(sources, i, err);

		if (rc < 0)
			return rc;
		*out = time_range_union(*out, source->range);
	}
	return 0;
}

/*
 * A name tells only the start. Several hosts' files may share a folder, so it goes back for twice
 * as long as any profile that it has met.
 */
bool *sources_choose(struct sources *sources, struct time_range range)
{
	bool *is_chosen = xcalloc(sources->list.count + 1, sizeof(*is_chosen));
	bool takes_all = time_range_holds(range, TIME_RANGE_ALL);
	uint64_t reach_us = 0;

	for (size_t i = sources->list.count; i-- > 0;) {
		const struct source *source = &sources->list.items[i];

		if (i + 1 == sources->list.count || source[1].folder != source->folder)
			reach_us = 0;
		if (source->folder && (source->named_us >= range.until_us ||
				       (reach_us && source->named_us + reach_us < range.from_us)))
			continue;
		is_chosen[i] = takes_all || time_ranges_overlap(range_of(sources, i), range);
		if (source->named_us)
			range_of(sources, i);
		if (source->named_us < range.from_us)
			reach_us =
				MAX(reach_us, 2 * (source->range.until_us - source->range.from_us));
	}
	return is_chosen;
}

int source_read(struct source *source, struct profile **out, struct error *err)
{
	int rc = source->profile ? 0 : read_file(source, &source->profile, err);

	if (rc < 0)
		return rc;
	if (is_empty(profile_range(source->profile)) && !is_empty(source->range)) {
		struct profile_info info = *profile_info(source->profile);

		info.start_unix_ns = source->range.from_us * NS_PER_US;
		info.duration_ns = (source->range.until_us - source->range.from_us) * NS_PER_US;
		profile_set_info(source->profile, &info);
	}
	*out = TAKE(source->profile);
	return 0;
}
