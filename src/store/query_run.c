/* query_run(): reads several files at once, cuts each, and adds them up in their order. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/plural.h"
#include "base/threads/crew.h"
#include "profile/counts.h"
#include "store/query.h"

/* Adding up takes a sixth of the work, so more would only wait. */
#define MAX_READERS 6
#define MAX_NAMED_FILES 5
#define GRAINS_IN_EXACT_WINDOW 20

/* What one source has of the answer. */
struct part {
	struct source *source;
	struct profile *profile;
	struct query_notes notes;
	uint64_t unfiltered;
	double sample;
	bool was_read;
	int rc;
	struct error err;
};

struct run {
	const struct stored_query *query;
	struct sources *sources;
	struct excerpt excerpt;
	struct part parts[MAX_READERS];
	size_t part_count;

	struct tally sum;
	bool labels_hosts;
	struct query_notes *notes;
	size_t read_files, unlabelled_files, unreadable_files;
	struct part passed_over; /* the last, for the case that all are */
};

static void replace(struct profile **profile, struct profile *by)
{
	profile_free(*profile);
	*profile = by;
}

static bool is_of_other_host(const struct profile *a, const struct profile *b)
{
	const char *of_a = profile_info(a)->host, *of_b = profile_info(b)->host;

	return (of_a || of_b) && strcmp(of_a ?: "", of_b ?: "") != 0;
}

static bool needs_labels(const struct selector *selector)
{
	for (enum selector_kind kind = 0; kind < SELECTOR_KIND_COUNT; kind++) {
		if (kind != SELECT_HOST && selector_has(selector, kind))
			return true;
	}
	return false;
}

static bool needs_services(const struct stored_query *query)
{
	const struct selector *selector = &query->selector;
	const struct grouping *grouping = &query->grouping;

	return selector_has(selector, SELECT_APP) || grouping_has(grouping, GROUP_APP) ||
	       selector_has(selector, SELECT_UNIT) || grouping_has(grouping, GROUP_UNIT) ||
	       selector_has(selector, SELECT_CGROUP) || grouping_has(grouping, GROUP_CGROUP);
}

static struct query_notes notes_on(const struct stored_query *query, struct time_range window,
				   const struct profile *profile)
{
	struct time_range range = profile_range(profile);
	bool is_cut = !time_range_holds(window, range), has_times = profile_has_times(profile);
	bool has_labels = profile_label_set_count(profile);
	uint64_t grain_us = profile_timeline(profile)->grain_us;
	struct query_notes notes = { 0 };

	if (has_times || !profile_stack_count(profile))
		range = (struct time_range){ MAX(range.from_us, window.from_us),
					     MIN(range.until_us, window.until_us) };
	notes.covered_us = range.until_us - MIN(range.from_us, range.until_us);
	if (!profile_stack_count(profile))
		return notes;
	notes.whole_files = is_cut && !has_times;
	notes.unlabelled_files =
		!has_labels && (needs_labels(&query->selector) || query->grouping.count);
	notes.serviceless_files =
		has_labels && needs_services(query) && !identity_of_labels(profile, 1).app;
	if (is_cut && grain_us > notes.covered_us / GRAINS_IN_EXACT_WINDOW)
		notes.grain_us = grain_us;
	return notes;
}

static bool has_middle_of(struct time_range window, struct time_range range)
{
	uint64_t middle_us = range.from_us + (range.until_us - range.from_us) / 2;

	return window.from_us <= middle_us && middle_us < window.until_us;
}

static int cut(const struct run *run, struct part *part)
{
	const struct stored_query *query = run->query;
	const struct profile *whole = part->profile;
	bool has_waits = quantity_has_waits(profile_info(whole)->counted.quantity);
	struct excerpt excerpt = run->excerpt;

	part->was_read = true;
	part->sample = tally_sample_of(whole);
	part->notes = notes_on(query, excerpt.range, whole);
	if (query->min_wait_ns && profile_stack_count(whole) &&
	    (!has_waits || !profile_has_times(whole)))
		return error_usage(
			&part->err, -EINVAL,
			"%s: it does not have the lengths of waits; record it to pprof, with --mode off-cpu or wall",
			source_name(part->source));
	if (query->allots_files && part->notes.whole_files &&
	    !has_middle_of(excerpt.range, profile_range(whole)))
		return error_set(
			&part->err, -ERANGE,
			"%s has no times, and is too long for the window; choose a longer one",
			source_name(part->source));

	excerpt.drops_times = !query->keeps_times && !(query->keeps_waits && has_waits);
	excerpt.drops_addresses &= !query->name_frames;
	if (excerpt_changes(&excerpt, whole))
		replace(&part->profile, excerpt_of(&excerpt, whole));
	if (query->name_frames)
		query->name_frames(query->namer, &part->profile, run->excerpt.drops_addresses);
	if (excerpt.drops_times)
		profile_drop_times(part->profile);
	else if (query->keeps_times && part->source->folder)
		profile_spread_over_range(part->profile);
	part->unfiltered = counts_total(part->profile);
	if (query->filter.patterns.count)
		replace(&part->profile, filter_apply(&query->filter, part->profile));
	if (query->hidden.patterns.count)
		replace(&part->profile, filter_hide(&query->hidden, part->profile));
	return 0;
}

static bool has_part(void *run, size_t reader)
{
	return reader < ((struct run *)run)->part_count;
}

static void read_part(void *run, size_t reader)
{
	struct part *part = &((struct run *)run)->parts[reader];

	part->rc = source_read(part->source, &part->profile, &part->err) ?: cut(run, part);
}

static void label_host(struct profile **profile)
{
	static const struct selector everyone;
	const struct excerpt all = { TIME_RANGE_ALL, &everyone, .labels_host = true };

	replace(profile, excerpt_of(&all, *profile));
}

static int add_up(struct run *run, struct part *part, struct error *err)
{
	run->notes->whole_files += part->notes.whole_files;
	run->notes->serviceless_files += part->notes.serviceless_files;
	run->notes->covered_us += part->notes.covered_us;
	run->notes->grain_us = MAX(run->notes->grain_us, part->notes.grain_us);
	run->unlabelled_files += part->notes.unlabelled_files;
	run->read_files++;
	if (!run->sum.profile) {
		uint64_t total = counts_total(part->profile);

		run->sum = (struct tally){ TAKE(part->profile), total, memory_budget_is_limited(),
					   part->unfiltered, part->sample };
		return 0;
	}

	/* Only now does it show that the host is worth a label. */
	if (!run->labels_hosts && is_of_other_host(run->sum.profile, part->profile)) {
		label_host(&run->sum.profile);
		run->labels_hosts = true;
	}
	if (run->labels_hosts)
		label_host(&part->profile);

	struct tally more = { part->profile, counts_total(part->profile),
			      .unfiltered = part->unfiltered, .sample = part->sample };
	int rc = merge_add(&run->sum, &more, &run->notes->merge, err);

	if (rc == 0 && run->notes->merge.cut_stacks)
		return error_set(
			err, -ENOMEM,
			"the stacks of more than %zu file%s do not fit in --max-memory; ask for a shorter time or for one app, or run report on the folder",
			run->read_files - 1, plural(run->read_files - 1));
	return rc < 0 ? error_wrap(err, rc, "%s", source_name(part->source)) : 0;
}

/* One file of a folder, damaged or removed since it was listed, must not hide all the others. */
static bool may_pass_over(const struct sources *sources, const struct part *part)
{
	if (part->was_read)
		return part->rc == -ERANGE;
	return part->source->folder || (part->rc == -ENODATA && sources->list.count > 1);
}

static int take_part(struct run *run, struct part *part, struct error *err)
{
	if (part->rc == 0)
		return add_up(run, part, err);
	if (!may_pass_over(run->sources, part)) {
		*err = part->err;
		return part->rc;
	}
	/* An idle host leaves an empty file, and the agent removes old ones. */
	if (part->rc == -ENODATA && !part->source->folder)
		log_warning("%s", part->err.text);
	if (part->rc == -ENODATA || part->rc == -ENOENT)
		return 0;
	if (!part->was_read && run->unreadable_files++ < MAX_NAMED_FILES)
		log_warning("%s; skipped", part->err.text);
	run->passed_over = *part;
	return 0;
}

/* Files that were named may be large, and their warnings should come in order. */
static size_t count_readers(const struct sources *sources)
{
	if (!sources->folder_count || memory_budget_is_limited())
		return 1;
	return MIN(MAX_READERS, (size_t)sysconf(_SC_NPROCESSORS_ONLN));
}

static int take_chosen(struct run *run, const bool *is_chosen, struct error *err)
{
	const struct crew_options options = { count_readers(run->sources), "hostprof-read",
					      PRESSURE_STARVATION,	   .has_work = has_part,
					      .work = read_part,	   .context = run };
	struct crew *crew = crew_new(&options);
	size_t count = run->sources->list.count;
	int rc = 0;

	crew_start(crew); /* without threads it is only slower */
	for (size_t next = 0; rc == 0 && next < count;) {
		for (run->part_count = 0; run->part_count < options.size && next < count; next++) {
			if (is_chosen[next])
				run->parts[run->part_count++] =
					(struct part){ .source = &run->sources->list.items[next] };
		}
		crew_run(crew);
		for (struct part *part = run->parts; part < run->parts + run->part_count; part++) {
			rc = rc ?: take_part(run, part, err);
			profile_free(part->profile);
		}
		if (rc == 0 && run->query->is_abandoned)
			rc = error_set(err, -ECANCELED, "nobody waits for the answer");
	}
	crew_free(crew);
	return rc;
}

static int explain_nothing(struct sources *sources, struct time_range window, bool has_chosen,
			   struct error *err)
{
	struct time_range data;

	if (has_chosen || sources_range(sources, &data, err) < 0)
		return error_set(err, -ENODATA, "all the files are empty");
	return error_set(err, -ERANGE, "there is no profile from %s; the data is from %s%s",
			 when_describe_range(window).text, when_describe_range(data).text,
			 time_ranges_overlap(window, data) ? ", and has a gap there" : "");
}

int query_run(const struct stored_query *query, struct sources *sources, struct time_range window,
	      struct tally *out, struct query_notes *notes, struct error *err)
{
	AUTO(free) bool *is_chosen = sources_choose(sources, window);
	struct run run = { query,
			   sources,
			   { window, &query->selector, query->grouping,
			     .min_wait_us = query->min_wait_ns / NS_PER_US,
			     .drops_addresses = !query->keeps_addresses && sources->folder_count },
			   .notes = notes };
	bool has_chosen = memchr(is_chosen, true, sources->list.count);
	int rc = take_chosen(&run, is_chosen, err);

	if (run.unreadable_files > MAX_NAMED_FILES)
		log_warning("%zu files were skipped in all", run.unreadable_files);
	if (rc == 0 && !run.sum.profile && run.passed_over.rc) {
		*err = run.passed_over.err;
		rc = run.passed_over.rc;
	}
	if (rc == 0 && !run.sum.profile)
		rc = explain_nothing(sources, window, has_chosen, err);
	if (rc == 0 && run.unlabelled_files == run.read_files)
		rc = error_usage(
			err, -EINVAL,
			"the stacks have no labels to choose or group by, as in all collapsed stacks; record to pprof, or use --include");
	notes->unlabelled_files += run.unlabelled_files;
	if (rc < 0)
		profile_free(TAKE(run.sum.profile));
	*out = run.sum;
	return rc;
}

void query_notes_log(const struct query_notes *notes)
{
	if (notes->whole_files)
		log_warning(
			"%zu file%s without times: each counts whole, though it reaches beyond the window",
			notes->whole_files, plural(notes->whole_files));
	if (notes->grain_us)
		log_warning("stored times are coarse for this window, and may be off by %.3g s",
			    (double)notes->grain_us / 1e6);
	if (notes->unlabelled_files)
		log_warning("%zu file%s had no labels to choose or group by",
			    notes->unlabelled_files, plural(notes->unlabelled_files));
	if (notes->serviceless_files)
		log_warning(
			"%zu file%s had no app, unit or cgroup; there, the app is the name of the process",
			notes->serviceless_files, plural(notes->serviceless_files));
	if (notes->merge.dropped_times)
		log_warning(
			"some of the profiles do not say when they were taken, so the result has no times");
}
