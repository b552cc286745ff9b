#include "recorder/slice.h"

#include <string.h>

#include "base/clock.h"
#include "profile/copy.h"
#include "profile/counts.h"
#include "profile/waits.h"

/* The arithmetic is modulo 2^64, so a factor of UINT64_MAX subtracts. */
static void add_multiple(struct account *sum, const struct account *part, uint64_t factor)
{
	sum->taken += factor * part->taken;
	sum->written += factor * part->written;
	sum->complete += factor * part->complete;
	sum->guessed += factor * part->guessed;
	sum->named += factor * part->named;
	for (size_t i = 0; i < LOSS_COUNT; i++)
		sum->lost[i] += factor * part->lost[i];
	for (size_t i = 0; i < TRUNCATION_COUNT; i++)
		sum->truncated[i] += factor * part->truncated[i];
}

void account_add(struct account *sum, const struct account *part)
{
	add_multiple(sum, part, 1);
}

struct account account_since(const struct account *now, const struct account *before)
{
	struct account since = *now;

	add_multiple(&since, before, UINT64_MAX);
	return since;
}

uint64_t account_lost(const struct account *account)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < LOSS_COUNT; i++)
		lost += account->lost[i];
	return lost;
}

static bool is_truncated(const struct profile *profile, struct stack stack)
{
	size_t first = profile_root_count(profile, stack);
	if (first == stack.depth)
		return false;

	struct frame frame = profile_frame(profile, frame_path_at(stack.frames, first));
	return frame.kind == FRAME_MARKER &&
	       strcmp(frame.name, profile_marker_name(MARKER_TRUNCATED)) == 0;
}

/* Returns the samples of the complete stacks that there was no room for: of time, one each. */
static uint64_t add_stacks(struct profile *to, const struct profile *from)
{
	struct copier copier;
	uint64_t cut_count = 0;
	bool counts_time = quantity_has_waits(profile_info(from)->counted.quantity);

	copier_init(&copier, to, from);
	copier.keeps_limit = true;
	for (uint32_t id = 0; id < profile_stack_count(from); id++) {
		struct stack stack = profile_stack(from, id);

		if (!copier_add(&copier, stack) && !is_truncated(from, stack))
			cut_count += counts_time ? 1 : stack.count;
	}
	copier_add_times(&copier);
	copier_done(&copier);
	return cut_count;
}

/* Throttling gives each slice a period of its own, and a fail-over another measure. */
static void average_period(struct profile_info *info, const struct profile *a,
			   const struct profile *b)
{
	const struct profile_info *of_a = profile_info(a), *of_b = profile_info(b);
	bool is_alike =
		of_a->period && of_b->period && strcmp(of_a->weighed.type, of_b->weighed.type) == 0;

	if (!is_alike) {
		info->period = 0;
		info->weighed = (struct column){ 0 };
	}
	if (!is_alike || of_a->period == of_b->period)
		return;

	double in_a = (double)counts_total(a), in_b = (double)counts_total(b);
	double share_of_a = in_a / MAX(in_a + in_b, 1);

	info->period = (uint64_t)(share_of_a * (double)of_a->period +
				  (1 - share_of_a) * (double)of_b->period);
	info->frequency_hz = (uint64_t)((double)of_b->frequency_hz * (double)of_b->period /
					(double)info->period);
}

void slice_append(struct slice *sum, const struct slice *next, size_t max_bytes)
{
	struct profile_info info = *profile_info(next->profile);

	if (sum->profile) {
		info.start_unix_ns = profile_info(sum->profile)->start_unix_ns;
		info.duration_ns += profile_info(sum->profile)->duration_ns;
		average_period(&info, sum->profile, next->profile);
	} else {
		sum->profile = profile_new(max_bytes);
		profile_set_info(sum->profile, &info);
	}

	/* Counts are more than the samples while the rate is lowered. */
	uint64_t cut_count = add_stacks(sum->profile, next->profile);
	uint64_t cut_samples = MIN(cut_count, next->account.complete);
	account_add(&sum->account, &next->account);
	sum->account.complete -= cut_samples;
	sum->account.truncated[TRUNCATION_MEMORY_LIMIT] += cut_samples;
	sum->cut_ns = next->cut_ns;

	info.taken = sum->account.taken;
	info.written = sum->account.written;
	info.complete = sum->account.complete;
	info.lost = account_lost(&sum->account);
	profile_set_info(sum->profile, &info);
	/* The clock may have been set between the two. */
	profile_date_times(sum->profile, profile_range(sum->profile).from_us * NS_PER_US);
}

void slice_done(struct slice *slice)
{
	if (slice->profile)
		profile_free(slice->profile);
	*slice = (struct slice){ 0 };
}
