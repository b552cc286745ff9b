#include "runtime/script/merge.h"

#include <string.h>

#include "base/vector.h"

#define NOWHERE SIZE_MAX
/* Before its frame is linked and after it is unlinked, a loop calls no deeper than this. */
#define MAX_IDLE_LOOP_DEPTH 2

struct script_merger {
	struct script_codes *codes;
	VECTOR(struct user_frame) frames;
	struct sample sifted;
	VECTOR(struct script_frame) sifted_frames;
};

/* Both stacks are taken from the innermost frame on. */
struct merge {
	struct script_merger *merger;
	const struct script_runtime *runtime;
	void *shared;
	const struct sample *sample;
	const struct user_stack_trace *native;
	size_t next_native, next_script;
	void *state;
};

struct script_merger *script_merger_new(struct script_codes *codes)
{
	struct script_merger *merger = xmalloc(sizeof(*merger));

	*merger = (struct script_merger){ .codes = codes };
	return merger;
}

void script_merger_free(struct script_merger *merger)
{
	vector_done(&merger->frames);
	vector_done(&merger->sifted_frames);
	free(merger);
}

static enum loop_role role_at(const struct merge *merge, size_t index)
{
	return merge->runtime->role(merge->shared, merge->sample, merge->native, index);
}

/* The question is spared all other frames. */
static enum loop_role role_if_generated(const struct merge *merge, size_t index)
{
	return merge->native->frames[index].code.kind == CODE_ANONYMOUS ? role_at(merge, index)
									: LOOP_ROLE_NONE;
}

static bool is_left_out(const struct merge *merge, size_t index)
{
	return role_if_generated(merge, index) >= LOOP_ROLE_TRAMPOLINE;
}

static size_t find_loop(const struct merge *merge, size_t from)
{
	for (size_t i = from; i < merge->native->count; i++) {
		if (role_at(merge, i) == LOOP_ROLE_LOOP)
			return i;
	}
	return NOWHERE;
}

static size_t find_loop_that_holds(const struct merge *merge, uint64_t stack_address)
{
	const struct user_frame *frames = merge->native->frames;

	for (size_t i = merge->next_native; i < merge->native->count; i++) {
		if (!frames[i].sp || stack_address < frames[i].sp)
			continue;
		/* Where the last frame ends is not known. */
		if (i + 1 == merge->native->count)
			return role_at(merge, i) == LOOP_ROLE_LOOP ? i : NOWHERE;
		/* A signal's frame may seem to span the gap between two stacks. */
		if (stack_address < frames[i + 1].sp && role_at(merge, i) != LOOP_ROLE_NONE &&
		    !is_left_out(merge, i))
			return i;
	}
	return NOWHERE;
}

static void keep_native_until(struct merge *merge, size_t end)
{
	for (; merge->next_native < end; merge->next_native++) {
		if (!is_left_out(merge, merge->next_native))
			vector_push(&merge->merger->frames,
				    merge->native->frames[merge->next_native]);
	}
}

static size_t end_of_run(const struct merge *merge)
{
	const struct script_stack *script = &merge->sample->script;
	size_t last = merge->next_script;

	while (last + 1 < script->frame_count && !script->frames[last].is_entry)
		last++;
	return last + 1;
}

/* By how many the calls of the loop outnumber the runs. */
static ssize_t count_spare_loops(const struct merge *merge)
{
	const struct script_stack *script = &merge->sample->script;
	ssize_t spare = 0;

	for (size_t i = find_loop(merge, 0); i != NOWHERE; i = find_loop(merge, i + 1))
		spare++;
	for (size_t i = 0; i < script->frame_count; i++)
		spare -= script->frames[i].is_entry;
	return spare;
}

/*
 * Without addresses, only the counts show that the innermost loop or run is just starting or
 * ending. Returns false if they leave it open, so that no run has a certain place.
 */
static bool pair_by_count(struct merge *merge)
{
	const struct script_stack *script = &merge->sample->script;
	size_t first = find_loop(merge, 0);
	bool is_exact = merge->runtime->has_run_for_each_loop;
	bool is_whole = merge->native->truncation == TRUNCATION_NONE;

	if ((first > MAX_IDLE_LOOP_DEPTH && !(is_exact && is_whole)) ||
	    script->walk != SCRIPT_WALK_WHOLE)
		return true;

	ssize_t spare = count_spare_loops(merge);
	if (is_exact && is_whole && spare == -1) {
		merge->next_script = end_of_run(merge);
		return true;
	}

	bool is_open = spare != 1 && (!is_whole || (is_exact && spare));
	if (first != NOWHERE && (spare == 1 || is_open))
		keep_native_until(merge, first + 1);
	return !is_open;
}

static bool is_in_compiled_code(const struct merge *merge, size_t loop)
{
	for (size_t i = 0; i < loop; i++) {
		if (role_if_generated(merge, i) == LOOP_ROLE_COMPILED)
			return true;
	}
	return false;
}

static void add_script_until(struct merge *merge, size_t end)
{
	for (; merge->next_script < end; merge->next_script++) {
		struct script_source place = script_codes_find(
			merge->merger->codes, &merge->sample->script.frames[merge->next_script]);

		if (merge->state && merge->runtime->refine)
			merge->runtime->refine(merge->state, merge->sample, &place);
		if (!place.is_hidden)
			vector_push(&merge->merger->frames,
				    (struct user_frame){ .name = place.name,
							 .file = place.file,
							 .line = place.line,
							 .kind = merge->runtime->kind });
	}
}

/* False if the native stack has no loop for the next run. */
static bool place_run(struct merge *merge)
{
	size_t end = end_of_run(merge);
	const struct script_frame *outermost = &merge->sample->script.frames[end - 1];
	size_t loop = outermost->is_entry && outermost->stack_address
			      ? find_loop_that_holds(merge, outermost->stack_address)
			      : find_loop(merge, merge->next_native);

	if (loop == NOWHERE)
		return false;

	bool is_in_handler =
		loop > merge->next_native && role_at(merge, loop - 1) == LOOP_ROLE_HANDLER;
	keep_native_until(merge, loop - is_in_handler);

	size_t innermost = merge->merger->frames.count;
	bool is_top = merge->next_script == 0;
	add_script_until(merge, end);
	if (is_top && innermost < merge->merger->frames.count && is_in_compiled_code(merge, loop))
		merge->merger->frames.items[innermost].line = 0;
	merge->next_native = loop + 1;
	return true;
}

/*
 * The native stack is whole, so nothing can stand outside it, and yet it has no loop for the next
 * run. Returns whether that is as it should be: a fiber has none of the frames that started it.
 */
static bool end_without_loop(struct merge *merge)
{
	const struct script_stack *script = &merge->sample->script;
	const struct user_stack_trace *native = merge->native;
	const struct script_frame *outermost = &script->frames[end_of_run(merge) - 1];
	uint64_t address = outermost->is_entry ? outermost->stack_address : 0;

	for (size_t i = merge->next_native; i + 1 < native->count; i++) {
		if (native->frames[i].sp && native->frames[i].sp <= address &&
		    address < native->frames[i + 1].sp) {
			keep_native_until(merge, i + 1);
			add_script_until(merge, script->frame_count);
			return false;
		}
	}

	bool has_loop = find_loop(merge, merge->next_native) != NOWHERE;

	keep_native_until(merge, native->count);
	return merge->sample->may_be_fiber && !has_loop;
}

/* The sample with the frames that its runtime has left. */
static const struct sample *sift(struct script_merger *merger, const struct script_runtime *runtime,
				 void *shared, const struct sample *sample,
				 struct user_stack_trace *trace)
{
	size_t count = sample->script.frame_count;

	vector_reserve(&merger->sifted_frames, count);

	struct script_frame *frames = merger->sifted_frames.items;
	memcpy(frames, sample->script.frames, count * sizeof(*frames));
	merger->sifted = *sample;
	merger->sifted.script.frames = frames;
	if (!runtime->sift(shared, sample, trace, frames, &merger->sifted.script.frame_count))
		merger->sifted.script.walk = SCRIPT_WALK_FAILED;
	return &merger->sifted;
}

void script_merge(struct script_merger *merger, const struct script_runtime *runtime, void *shared,
		  void *state, const struct sample *sample, struct user_stack_trace *trace)
{
	if (runtime->sift && sample->script.frame_count)
		sample = sift(merger, runtime, shared, sample, trace);

	const struct script_stack *script = &sample->script;
	struct merge merge = { merger, runtime, shared, sample, .native = trace, .state = state };

	if (!script->frame_count) {
		if (script->walk != SCRIPT_WALK_NONE && script->walk != SCRIPT_WALK_WHOLE &&
		    trace->truncation == TRUNCATION_NONE && find_loop(&merge, 0) != NOWHERE)
			trace->truncation = TRUNCATION_RUNTIME;
		return;
	}

	merger->frames.count = 0;
	if (!script->frames[end_of_run(&merge) - 1].stack_address && !pair_by_count(&merge))
		merge.next_native = trace->count;
	while (merge.next_script < script->frame_count && place_run(&merge))
		;

	bool is_all_placed = merge.next_script == script->frame_count;

	if (!is_all_placed && trace->truncation == TRUNCATION_NONE &&
	    merge.next_native < trace->count) {
		is_all_placed = end_without_loop(&merge);
	} else {
		/* Past the last script frame that is known, the native ones would hide a gap. */
		if (script->walk == SCRIPT_WALK_WHOLE || !is_all_placed)
			keep_native_until(&merge, trace->count);
		add_script_until(&merge, script->frame_count);
	}

	if (script->walk == SCRIPT_WALK_CUT)
		trace->truncation = TRUNCATION_DEPTH_LIMIT;
	else if (script->walk != SCRIPT_WALK_WHOLE ||
		 (!is_all_placed && trace->truncation == TRUNCATION_NONE))
		trace->truncation = TRUNCATION_RUNTIME;
	trace->frames = merger->frames.items;
	trace->count = merger->frames.count;
}
