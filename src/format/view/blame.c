#include "format/view/blame.h"

#include <string.h>

#include "profile/library_frames.h"
#include "profile/waits.h"

#define NOWHERE SIZE_MAX

/* The innermost frame of a stack's highest rank takes the blame. */
enum rank {
	RANK_MARKER,
	RANK_KERNEL,
	RANK_UNNAMED,
	RANK_NATIVE_LIBRARY,
	RANK_NATIVE,
	RANK_RUNTIME_LIBRARY,
	RANK_RUNTIME,
};

static enum rank rank_of(const struct profile *profile, struct frame frame)
{
	if (frame.kind == FRAME_KERNEL)
		return RANK_KERNEL;
	if (frame.kind == FRAME_MARKER || frame.kind == FRAME_ROOT)
		return RANK_MARKER;
	if (frame.unnamed)
		return RANK_UNNAMED;

	bool is_library = library_has_frame(profile, frame);
	if (frame_kind_has(frame.kind, FRAME_OF_RUNTIME))
		return is_library ? RANK_RUNTIME_LIBRARY : RANK_RUNTIME;
	return is_library ? RANK_NATIVE_LIBRARY : RANK_NATIVE;
}

void blamer_init(struct blamer *blamer, const struct profile *profile)
{
	*blamer = (struct blamer){ profile, .ranks = xzalloc(profile_frame_count(profile) + 1) };
	function_totals_init(&blamer->totals, profile);
	for (uint32_t id = 0; id < profile_frame_count(profile); id++)
		blamer->ranks[id] = (uint8_t)rank_of(profile, profile_frame(profile, id));
}

void blamer_done(struct blamer *blamer)
{
	function_totals_done(&blamer->totals);
	intern_done(&blamer->texts);
	free(blamer->ranks);
}

static const struct function_total *function_at(const struct blamer *blamer, struct stack stack,
						size_t place)
{
	const struct function_totals *totals = &blamer->totals;

	return &totals->functions.items[totals->of_frame[frame_path_at(stack.frames, place)]];
}

const char *blamer_name_at(const struct blamer *blamer, struct stack stack, size_t place)
{
	return function_at(blamer, stack, place)->name;
}

size_t blamer_owner_depth(const struct blamer *blamer, struct stack stack)
{
	return profile_root_count(blamer->profile, stack)
		       ?: stack.depth && !profile_info(blamer->profile)->hides_source;
}

/* "nginx+0x4a10" is one of many, which only add up to something by their file. */
static const char *describe_at(struct blamer *blamer, struct stack stack, size_t place)
{
	const char *name = blamer_name_at(blamer, stack, place), *plus = strstr(name, "+0x");

	if (!plus || blamer->ranks[frame_path_at(stack.frames, place)] != RANK_UNNAMED)
		return name;

	AUTO(free) char *text = xasprintf("unnamed code of %.*s", (int)(plus - name), name);
	return intern_get(&blamer->texts, intern_add(&blamer->texts, text, strlen(text))).bytes;
}

struct places {
	size_t blamed, last_user;
	enum rank rank, leaf_rank;
};

static struct places find_places(const struct blamer *blamer, struct stack stack, size_t end)
{
	struct places found = { end - 1, NOWHERE, RANK_MARKER, RANK_MARKER };
	bool is_in_runtime = false;

	for (size_t i = blamer_owner_depth(blamer, stack); i < end; i++) {
		enum rank rank = blamer->ranks[frame_path_at(stack.frames, i)];
		enum frame_kind kind = function_at(blamer, stack, i)->kind;

		/* What is inlined is of its caller's language. */
		if (kind != FRAME_INLINED)
			is_in_runtime = frame_kind_has(kind, FRAME_OF_RUNTIME);
		else if (is_in_runtime && rank >= RANK_NATIVE_LIBRARY)
			rank += RANK_RUNTIME - RANK_NATIVE;
		/* A library's frame above unnamed code is no more than the program's start. */
		if (rank >= found.rank ||
		    (rank == RANK_UNNAMED && found.rank == RANK_NATIVE_LIBRARY)) {
			found.blamed = i;
			found.rank = rank;
		}
		found.last_user = rank > RANK_KERNEL ? i : found.last_user;
		found.leaf_rank = rank;
	}
	return found;
}

static bool is_lock(const char *name)
{
	return strstr(name, "futex") || strstr(name, "lll_lock") || strstr(name, "pthread_cond_") ||
	       strstr(name, "pthread_mutex_");
}

static const char *find_within(struct blamer *blamer, struct stack stack, struct places places,
			       bool waits)
{
	size_t callee = places.blamed + 1;

	if (places.last_user == NOWHERE)
		return NULL;
	if (places.rank == RANK_RUNTIME && callee <= places.last_user &&
	    function_at(blamer, stack, callee)->kind != FRAME_NATIVE &&
	    blamer->ranks[frame_path_at(stack.frames, callee)] > RANK_UNNAMED)
		return blamer_name_at(blamer, stack, callee);
	if (places.leaf_rank == RANK_KERNEL && !waits)
		return "the kernel";
	if (waits && is_lock(blamer_name_at(blamer, stack, places.last_user)))
		return "a lock or condition";
	/* Below a script's function, that would mostly be the interpreter. */
	if (places.rank >= RANK_RUNTIME_LIBRARY &&
	    blamer->ranks[frame_path_at(stack.frames, places.last_user)] == RANK_UNNAMED)
		return NULL;
	return places.last_user > places.blamed ? describe_at(blamer, stack, places.last_user)
						: NULL;
}

/* Every wake-up ends in some of the kernel's functions with these in their names. */
static bool only_wakes(const struct function_total *function)
{
	static const char *const parts[] = { "wake_up",	 "wake_function",    "ttwu",
					     "pollwake", "ep_poll_callback", "trace",
					     "bpf_" };

	for (size_t i = 0; function->kind == FRAME_KERNEL && i < ARRAY_SIZE(parts); i++) {
		if (strstr(function->name, parts[i]))
			return true;
	}
	return false;
}

static const char *find_waker_function(struct blamer *blamer, struct stack waker)
{
	size_t end = waker.depth;

	while (end > 2 && only_wakes(function_at(blamer, waker, end - 1)))
		end--;

	struct places places = find_places(blamer, waker, end);
	return places.rank == RANK_MARKER ? NULL : describe_at(blamer, waker, places.blamed);
}

struct blame blame_of(struct blamer *blamer, struct stack stack)
{
	if (!stack.depth)
		return (struct blame){ .function = profile_marker_name(MARKER_UNKNOWN) };

	struct stack_halves halves = waits_split(blamer->profile, stack);
	struct stack own = halves.own;
	bool waits = own.depth > 1 && halves.wait != MARKER_NONE;
	struct places places = find_places(blamer, own, own.depth - waits);
	struct blame blame = { .function = describe_at(blamer, own, places.blamed),
			       .within = find_within(blamer, own, places, waits),
			       .wait = waits ? profile_marker_name(halves.wait) : NULL,
			       .place = places.blamed };

	if (halves.waker.depth && !halves.own_first) {
		blame.waker = blamer_name_at(blamer, halves.waker, 0);
		blame.waker_function = find_waker_function(blamer, halves.waker);
	}
	return blame;
}
