#include "profile/diff.h"

#include <string.h>

#include "base/intern.h"
#include "profile/counts.h"
#include "profile/library_frames.h"
#include "profile/waits.h"

/*
 * Scaled counts get decimals until the smallest has so many units, since the errors of rounding
 * add up over a function's stacks. A large total is in a fine unit already, and so are bytes.
 */
#define PRECISE_UNITS 1000000
#define LARGE_TOTAL 100000000
#define MAX_DECIMALS 9
#define MAX_TIME_DECIMALS 3 /* pprof has nanoseconds */
#define MAX_SCALED_TOTAL (UINT64_C(1) << 53) /* JavaScript adds these exactly */

struct diff {
	struct profile *profile;
	bool drops_lines; /* also from names, since one side has them apart */
	struct intern keys;
	VECTOR(uint32_t) frame_of_key;
};

/* count * numerator / denominator */
struct scale {
	uint64_t numerator, denominator;
	uint64_t remainder; /* is carried to the next count, so that the total comes out right */
};

static bool shows_lines(const struct profile *profile)
{
	for (uint32_t id = 0;
	     !profile_info(profile)->hides_source && id < profile_frame_count(profile); id++) {
		struct frame frame = profile_frame(profile, id);

		if (frame.file && frame.line)
			return true;
	}
	return false;
}

/* What name_of() would give, for a frame whose name came as "total (cart.c:12)". */
static char *name_without_line(struct frame frame)
{
	const char *colon = strrchr(frame.name, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	const char *source = NULL;

	for (const char *at = frame.name; digits && (at = strstr(at, " (")) && at < colon; at++)
		source = at;
	if (!source || strcmp(colon + 1 + digits, ")") != 0)
		return xstrdup(frame.name);
	if (frame_kind_has(frame.kind, FRAME_SHOWS_FILE))
		return xasprintf("%.*s)", (int)(colon - frame.name), frame.name);
	return xstrndup(frame.name, (size_t)(source - frame.name));
}

/* A file without a line is part of the name, as in "total (cart.py)". */
static char *name_of(struct frame frame)
{
	if (!frame.file || (frame.line && !frame_kind_has(frame.kind, FRAME_SHOWS_FILE)))
		return xstrdup(frame.name);

	const char *slash = strrchr(frame.file, '/');
	return xasprintf("%s (%s)", frame.name, slash ? slash + 1 : frame.file);
}

static uint32_t add_function(struct diff *diff, struct frame frame)
{
	/* Not every format tells these from native frames. */
	bool is_plain = frame.kind == FRAME_ROOT || frame.kind == FRAME_MARKER;
	AUTO(free)
	char *name = diff->drops_lines && !frame.file ? name_without_line(frame) : name_of(frame);
	AUTO(free) char *key = xasprintf("%d %s", is_plain ? FRAME_NATIVE : frame.kind, name);
	uint32_t id = intern_add(&diff->keys, key, strlen(key));
	struct frame function = { .name = name,
				  .kind = frame.kind,
				  .unnamed = frame.unnamed,
				  .is_library = frame.is_library };

	if (id == diff->frame_of_key.count)
		vector_push(&diff->frame_of_key, profile_intern_frame(diff->profile, function));
	return diff->frame_of_key.items[id];
}

static uint64_t scaled(uint64_t count, struct scale *scale)
{
	unsigned __int128 product = (unsigned __int128)count * scale->numerator + scale->remainder;

	scale->remainder = (uint64_t)(product % scale->denominator);
	return (uint64_t)(product / scale->denominator);
}

static uint64_t smallest_count(const struct profile *profile)
{
	uint64_t smallest = UINT64_MAX;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		if (profile_stack(profile, id).count)
			smallest = MIN(smallest, profile_stack(profile, id).count);
	}
	return smallest;
}

/* Scaled by what a filter has left, that would never change. */
static uint64_t whole_of(const struct tally *tally)
{
	return tally->unfiltered ?: tally->total;
}

/* Returns by how much that multiplies the counts. */
static uint64_t add_decimals(struct profile_info *info, const struct tally *before, uint64_t total)
{
	uint64_t total_before = whole_of(before);
	bool is_timed = quantity_has_waits(info->counted.quantity);
	unsigned __int128 smallest = smallest_count(before->profile);
	uint64_t factor = 1;

	if (column_is_bytes(info->counted) || (!is_timed && total >= LARGE_TOTAL))
		return 1;
	for (; info->decimals < (is_timed ? MAX_TIME_DECIMALS : MAX_DECIMALS); info->decimals++) {
		if (total % total_before == 0 || total > MAX_SCALED_TOTAL / 10 ||
		    smallest * total / total_before >= PRECISE_UNITS)
			break;
		total *= 10;
		factor *= 10;
	}
	return factor;
}

/* functions has, by frame id, the id in the diff plus 1; or 0. */
static void list_functions(struct diff *diff, const struct profile *side, struct stack stack,
			   uint32_t *functions, struct frame_ids *ids)
{
	struct stack_halves halves = waits_split(side, stack);
	size_t thread_at =
		halves.waker.depth && !halves.own_first ? halves.own.depth + 1 : SIZE_MAX;

	ids->count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t id = frame_path_at(stack.frames, i);

		/* A thread is often called as its function is, and must not lend that its kind. */
		if (i == thread_at) {
			struct frame thread = profile_frame(side, id);

			vector_push(ids,
				    profile_intern_frame(
					    diff->profile,
					    (struct frame){ thread.name, .kind = thread.kind }));
			continue;
		}
		if (!functions[id]) {
			struct frame frame = profile_frame(side, id);

			frame.is_library = library_has_frame(side, frame);
			if (profile_info(side)->hides_source)
				frame.file = NULL;
			functions[id] = add_function(diff, frame) + 1;
		}
		vector_push(ids, functions[id] - 1);
	}
}

static void add_side(struct diff *diff, const struct profile *side, bool is_before,
		     struct scale scale)
{
	AUTO(free) uint32_t *functions = xcalloc(profile_frame_count(side) + 1, sizeof(uint32_t));
	struct frame_ids ids = { 0 };

	for (uint32_t id = 0; id < profile_stack_count(side); id++) {
		struct stack stack = profile_stack(side, id);
		uint64_t count = scaled(stack.count, &scale);

		/* Rounded to nothing, a stack would pass for new. */
		count += stack.count && !count;
		list_functions(diff, side, stack, functions, &ids);
		profile_add_stack(diff->profile,
				  (struct stack){ .frames = frame_path_over(ids.items),
						  .depth = ids.count,
						  .count = is_before ? 0 : count,
						  .count_before = is_before ? count : 0 });
	}
	vector_done(&ids);
}

struct profile *diff_new(const struct tally *before, const struct tally *after, bool normalizes)
{
	struct diff diff = { .profile = profile_new(SIZE_MAX),
			     .drops_lines =
				     shows_lines(before->profile) || shows_lines(after->profile) };
	struct profile_info info = *profile_info(after->profile);
	struct scale of_before = { 1, 1, 0 }, of_after = { 1, 1, 0 };

	if (normalizes && whole_of(before) && whole_of(after)) {
		of_after.numerator = add_decimals(&info, before, whole_of(after));
		of_before = (struct scale){ whole_of(after) * of_after.numerator, whole_of(before),
					    whole_of(before) / 2 };
	}
	info.sample_before =
		before->sample * (double)of_before.numerator / (double)of_before.denominator;
	info.sample_after = after->sample * (double)of_after.numerator;
	info.column_count = 0;
	info.is_diff = true;
	profile_set_info(diff.profile, &info);
	add_side(&diff, after->profile, false, of_after);
	add_side(&diff, before->profile, true, of_before);
	if (waits_has_wall_columns(profile_info(after->profile)))
		waits_recount(diff.profile, QUANTITY_WALL_TIME);
	intern_done(&diff.keys);
	vector_done(&diff.frame_of_key);
	return diff.profile;
}
