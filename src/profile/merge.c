#include "profile/merge.h"

#include <string.h>

#include "base/clock.h"
#include "profile/copy.h"
#include "profile/counts.h"
#include "profile/heap.h"
#include "profile/waits.h"

#define STACKS_TO_TELL_WEIGHT 20
#define SURE_WEIGHT 10000

static bool same_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") == 0;
}

static bool same_column(struct column a, struct column b)
{
	return same_text(a.type, b.type) && same_text(a.unit, b.unit);
}

static struct column counted_by(const struct profile_info *info)
{
	return info->counted.type ? info->counted : column_of(QUANTITY_SAMPLES);
}

/* Whether its counts are samples, of which each stands for a known amount. */
static bool can_weigh(const struct profile_info *info)
{
	return info->period && info->weighed.type && same_text(counted_by(info).type, "samples");
}

static struct column meaning_of(const struct profile_info *info)
{
	return can_weigh(info) ? info->weighed : counted_by(info);
}

/* At a lowered rate each sample counts for several, and from perf for its period. */
static uint64_t common_weight(const struct profile *profile)
{
	uint64_t weight = 0;

	for (uint32_t id = 0; weight != 1 && id < profile_stack_count(profile); id++) {
		for (uint64_t other = profile_stack(profile, id).count; other;) {
			uint64_t rest = weight % other;

			weight = other;
			other = rest;
		}
	}

	/* A few counts have a small common factor by chance. */
	size_t count = profile_stack_count(profile);
	return count >= STACKS_TO_TELL_WEIGHT || (count > 1 && weight >= SURE_WEIGHT) ? weight : 1;
}

/* Or 0. perf's counts are periods, and have the number of samples beside them. */
static uint64_t count_samples(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	if (info->written || !info->column_count || !info->counted_column ||
	    !same_text(info->columns[0].type, "samples"))
		return info->written;
	return counts_column_total(profile, 0);
}

double tally_sample_of(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	/* Exact for small blocks. Large ones are sampled more surely, so it errs towards noise. */
	if (column_is_bytes(info->counted) && column_is_bytes(info->spaced))
		return (double)info->spacing * (double)counts_power_of_ten(info->decimals);
	/* How many objects a sample stands for goes by their size, which differs by stack. */
	if (heap_is_counted(info))
		return 0;

	uint64_t samples = count_samples(profile);
	if (samples)
		return (double)counts_total(profile) / (double)samples;
	/* Fractions of samples have been scaled, from nobody knows how many. */
	if (!same_text(counted_by(info).type, "samples") || info->decimals)
		return 0;
	return (double)common_weight(profile);
}

static void forget_period(struct profile_info *info)
{
	info->weighed = (struct column){ 0 };
	info->period = info->frequency_hz = 0;
}

static const char *advice_on_units(const struct profile_info *a, const struct profile_info *b)
{
	if (heap_is_counted(a) && heap_is_counted(b))
		return "choose one value for both with --sample-index";
	if (quantity_has_waits(a->counted.quantity) != quantity_has_waits(b->counted.quantity) ||
	    (heap_is_counted(a) && can_weigh(b)) || (heap_is_counted(b) && can_weigh(a)))
		return "record both in the same --mode";
	return "to use the bare numbers, convert each to collapsed stacks first";
}

static int refuse_units(const struct profile_info *of_a, const struct profile_info *of_b,
			struct error *err)
{
	struct column a = meaning_of(of_a), b = meaning_of(of_b);

	return error_set(err, -EINVAL,
			 "it measures %s (%s), which cannot be set against %s (%s); %s", b.type,
			 b.unit ? b.unit : "no unit", a.type, a.unit ? a.unit : "no unit",
			 advice_on_units(of_a, of_b));
}

static int convert(struct tally *tally, bool weighs, unsigned int decimals, struct error *err)
{
	struct profile_info info = *profile_info(tally->profile);
	uint64_t factor = counts_power_of_ten(decimals - info.decimals);

	info.decimals = decimals;
	if (factor != 1 && !waits_has_wall_columns(&info))
		info.column_count = 0;
	if (weighs && can_weigh(&info)) {
		if (!counts_multiply(&factor, info.period))
			return counts_refuse(err);
		info.counted = info.weighed;
		forget_period(&info);
	}
	if (!counts_multiply(&tally->total, factor) || !counts_multiply(&tally->unfiltered, factor))
		return counts_refuse(err);
	tally->sample *= (double)factor;
	profile_set_info(tally->profile, &info);
	if (factor != 1)
		profile_multiply_counts(tally->profile, factor);
	return 0;
}

int merge_units(struct tally *a, struct tally *b, struct merge_notes *notes, struct error *err)
{
	const struct profile_info *of_a = profile_info(a->profile),
				  *of_b = profile_info(b->profile);
	unsigned int decimals = MAX(of_a->decimals, of_b->decimals);
	bool weighs = false;

	if (of_a->is_diff || of_b->is_diff)
		return error_set(
			err, -EINVAL,
			"%s has negative values, so it is a diff, which cannot be merged or compared",
			of_b->is_diff ? "it" : "the first profile");

	bool has_waits = quantity_has_waits(of_a->counted.quantity);

	if (has_waits != quantity_has_waits(of_b->counted.quantity))
		return refuse_units(of_a, of_b, err);
	/* Collapsed stacks of wall time pass for off-CPU time if no thread ran, so the two must
	 * mix. */
	if (has_waits && of_a->counted.quantity != of_b->counted.quantity) {
		waits_recount(a->profile, QUANTITY_WALL_TIME);
		waits_recount(b->profile, QUANTITY_WALL_TIME);
		notes->mixed_timing = true;
	}

	bool counts_alike = same_column(counted_by(of_a), counted_by(of_b));

	if (counts_alike && can_weigh(of_a) != can_weigh(of_b))
		notes->assumed_period = true;
	else if (!same_column(meaning_of(of_a), meaning_of(of_b)))
		return refuse_units(of_a, of_b, err);
	else
		weighs = !counts_alike || (can_weigh(of_a) && of_a->period != of_b->period);
	notes->weighed |= weighs;

	int rc = convert(a, weighs, decimals, err);
	return rc < 0 ? rc : convert(b, weighs, decimals, err);
}

static bool same_columns(const struct profile_info *a, const struct profile_info *b)
{
	for (size_t i = 0; i < MIN(a->column_count, b->column_count); i++) {
		if (!same_column(a->columns[i], b->columns[i]))
			return false;
	}
	return a->column_count == b->column_count;
}

static void merge_foreign(struct foreign_info *sum, const struct foreign_info *part)
{
	sum->drop_frames = same_text(sum->drop_frames, part->drop_frames) ? sum->drop_frames : NULL;
	sum->keep_frames = same_text(sum->keep_frames, part->keep_frames) ? sum->keep_frames : NULL;
}

/* Returns whether the sum is to have times. One that lacks them may at least know its range. */
static bool merge_times(const struct tally *sum, const struct tally *part)
{
	if (!profile_has_times(sum->profile) && !profile_has_times(part->profile))
		return false;
	profile_spread_over_range(sum->profile);
	profile_spread_over_range(part->profile);
	if ((profile_has_times(sum->profile) || !sum->total) &&
	    (profile_has_times(part->profile) || !part->total))
		return true;
	profile_drop_times(sum->profile);
	profile_drop_times(part->profile);
	return false;
}

/* Keeps what is true of both. With times, they cover a range; without, their durations add up. */
static void merge_info(struct profile *sum, const struct profile *other, bool has_times)
{
	const struct profile_info *part = profile_info(other);
	struct time_range range = time_range_union(profile_range(sum), profile_range(other));
	struct profile_info info = *profile_info(sum);
	bool has_account = info.taken && part->taken;

	info.title = same_text(info.title, part->title) ? info.title : NULL;
	info.host = same_text(info.host, part->host) ? info.host : NULL;
	info.event = same_text(info.event, part->event) ? info.event : NULL;
	if (!same_columns(&info, part))
		info.column_count = 0;
	if (!same_column(info.spaced, part->spaced))
		info.spaced = (struct column){ 0 };
	info.spacing = MAX(info.spacing, part->spacing); /* as pprof itself merges */
	merge_foreign(&info.foreign, &part->foreign);
	info.hides_source |= part->hides_source;
	if (info.period != part->period || !same_column(info.weighed, part->weighed))
		forget_period(&info);
	info.start_unix_ns = MIN(info.start_unix_ns, part->start_unix_ns);
	if (!info.duration_ns || !part->duration_ns ||
	    !counts_add(&info.duration_ns, part->duration_ns))
		info.duration_ns = 0;
	if (has_times) {
		info.start_unix_ns = info.start_unix_ns ?: range.from_us * NS_PER_US;
		info.duration_ns = range.until_us * NS_PER_US -
				   MIN(info.start_unix_ns, range.until_us * NS_PER_US);
	}
	info.taken = has_account ? info.taken + part->taken : 0;
	info.written = has_account ? info.written + part->written : 0;
	info.complete = has_account ? info.complete + part->complete : 0;
	info.lost = has_account ? info.lost + part->lost : 0;
	profile_set_info(sum, &info);
}

/* Weighed by the counts, as their variance is. */
static double mean_sample(const struct tally *a, const struct tally *b)
{
	double of_a = (double)a->total, of_b = (double)b->total;

	if (!a->total || !b->total)
		return a->total ? a->sample : b->sample > 0 ? b->sample : a->sample;
	return a->sample > 0 && b->sample > 0
		       ? (of_a * a->sample + of_b * b->sample) / (of_a + of_b)
		       : 0;
}

int merge_add(struct tally *sum, struct tally *part, struct merge_notes *notes, struct error *err)
{
	struct copier copier;
	bool had_columns = profile_info(sum->profile)->column_count ||
			   profile_info(part->profile)->column_count;
	int rc = merge_units(sum, part, notes, err);

	if (rc < 0)
		return rc;

	bool had_times = profile_has_times(sum->profile) || profile_has_times(part->profile);
	bool has_times = merge_times(sum, part);

	sum->sample = mean_sample(sum, part);
	if (!counts_add(&sum->total, part->total) ||
	    !counts_add(&sum->unfiltered, part->unfiltered))
		return counts_refuse(err);
	merge_info(sum->profile, part->profile, has_times);
	notes->added_heaps |= heap_is_counted(profile_info(sum->profile));
	notes->dropped_times |= had_times && !has_times;
	notes->dropped_columns |= had_columns && !profile_info(sum->profile)->column_count;
	copier_init(&copier, sum->profile, part->profile);
	copier.keeps_limit = sum->keeps_limit;
	for (uint32_t id = 0; id < profile_stack_count(part->profile); id++)
		notes->cut_stacks |= !copier_add(&copier, profile_stack(part->profile, id));
	copier_add_times(&copier);
	copier_done(&copier);
	return 0;
}
