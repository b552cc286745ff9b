#include "runtime/cpython/merge.h"

#include "base/vector.h"

#define NOWHERE SIZE_MAX
/* Before its frame is linked and after it is unlinked, a loop calls no deeper than this. */
#define MAX_IDLE_LOOP_DEPTH 2

struct python_merger {
	struct python_codes *codes;
	struct python_role_map roles;
	VECTOR(struct user_frame) frames;
};

/* Both stacks are taken from the innermost frame on. */
struct merge {
	struct python_merger *merger;
	const struct sample *sample;
	const struct user_stack_trace *native;
	size_t next_native, next_python;
};

struct python_merger *python_merger_new(struct python_codes *codes, struct python_role_map roles)
{
	struct python_merger *merger = xmalloc(sizeof(*merger));

	*merger = (struct python_merger){ .codes = codes, .roles = roles };
	return merger;
}

void python_merger_free(struct python_merger *merger)
{
	vector_done(&merger->frames);
	free(merger);
}

static enum python_role role_at(const struct merge *merge, size_t index)
{
	const struct python_role_map *roles = &merge->merger->roles;

	return roles->role(roles->context, &merge->native->frames[index].code, merge->sample->abi);
}

static size_t find_loop(const struct merge *merge, size_t from)
{
	for (size_t i = from; i < merge->native->count; i++) {
		if (role_at(merge, i) == PYTHON_ROLE_LOOP)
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
			return role_at(merge, i) == PYTHON_ROLE_LOOP ? i : NOWHERE;
		/* A signal's frame may seem to span the gap between two stacks. */
		if (stack_address < frames[i + 1].sp && role_at(merge, i) != PYTHON_ROLE_NONE)
			return i;
	}
	return NOWHERE;
}

/* Under `-X perf`, each call of the loop comes from generated code named after the same frame. */
static bool is_trampoline(const struct merge *merge, size_t index)
{
	const struct user_frame *frame = &merge->native->frames[index];

	return merge->sample->python.minor_version >= 12 && index > 0 &&
	       frame->code.kind == CODE_ANONYMOUS && frame->jit_kind == JIT_UNCLAIMED &&
	       role_at(merge, index - 1) == PYTHON_ROLE_LOOP;
}

static void keep_native_until(struct merge *merge, size_t end)
{
	for (; merge->next_native < end; merge->next_native++) {
		if (!is_trampoline(merge, merge->next_native))
			vector_push(&merge->merger->frames,
				    merge->native->frames[merge->next_native]);
	}
}

/*
 * Without addresses, only the counts show that the innermost loop is just starting or ending.
 * Returns false if a truncated stack leaves that open, so that no run has a certain place.
 */
static bool pass_idle_loop(struct merge *merge)
{
	const struct python_stack *python = &merge->sample->python;
	size_t first = find_loop(merge, 0), loops = 0;

	if (first > MAX_IDLE_LOOP_DEPTH || python->walk != PYTHON_WALK_WHOLE)
		return true;
	for (size_t i = first; i != NOWHERE; i = find_loop(merge, i + 1))
		loops++;

	bool is_idle = loops == python->frame_count + 1;
	bool is_open = !is_idle && merge->native->truncation != TRUNCATION_NONE;

	if (is_idle || is_open)
		keep_native_until(merge, first + 1);
	return !is_open;
}

static size_t end_of_run(const struct merge *merge)
{
	const struct python_stack *python = &merge->sample->python;
	size_t last = merge->next_python;

	while (last + 1 < python->frame_count && !python->frames[last].is_entry)
		last++;
	return last + 1;
}

static void add_python_until(struct merge *merge, size_t end)
{
	for (; merge->next_python < end; merge->next_python++) {
		struct python_place place = python_codes_find(
			merge->merger->codes, &merge->sample->python.frames[merge->next_python]);

		if (!place.is_shim)
			vector_push(&merge->merger->frames,
				    (struct user_frame){ .jit_name = place.name,
							 .jit_file = place.file,
							 .jit_line = place.line,
							 .jit_kind = JIT_PYTHON });
	}
}

/* False if the native stack has no loop for the next run. */
static bool place_run(struct merge *merge)
{
	size_t end = end_of_run(merge);
	const struct python_frame *outermost = &merge->sample->python.frames[end - 1];
	size_t loop = outermost->is_entry && outermost->stack_address
			      ? find_loop_that_holds(merge, outermost->stack_address)
			      : find_loop(merge, merge->next_native);

	if (loop == NOWHERE)
		return false;

	bool is_in_handler = merge->sample->python.minor_version >= 14 &&
			     loop > merge->next_native &&
			     role_at(merge, loop - 1) == PYTHON_ROLE_HANDLER;
	keep_native_until(merge, loop - is_in_handler);
	add_python_until(merge, end);
	merge->next_native = loop + 1;
	return true;
}

void python_merge(struct python_merger *merger, const struct sample *sample,
		  struct user_stack_trace *trace)
{
	const struct python_stack *python = &sample->python;
	struct merge merge = { .merger = merger, .sample = sample, .native = trace };

	if (!python->frame_count) {
		if (python->walk != PYTHON_WALK_NONE && python->walk != PYTHON_WALK_WHOLE &&
		    trace->truncation == TRUNCATION_NONE && find_loop(&merge, 0) != NOWHERE)
			trace->truncation = TRUNCATION_RUNTIME;
		return;
	}

	merger->frames.count = 0;
	if (python->minor_version <= 10 && !python->frames[0].stack_address &&
	    !pass_idle_loop(&merge))
		merge.next_native = trace->count;
	while (merge.next_python < python->frame_count && place_run(&merge))
		;

	bool is_all_placed = merge.next_python == python->frame_count;
	/* Past the last Python frame that is known, the native ones would hide a gap. */
	if (python->walk == PYTHON_WALK_WHOLE || !is_all_placed)
		keep_native_until(&merge, trace->count);
	add_python_until(&merge, python->frame_count);

	if (python->walk == PYTHON_WALK_CUT)
		trace->truncation = TRUNCATION_DEPTH_LIMIT;
	else if (python->walk != PYTHON_WALK_WHOLE ||
		 (!is_all_placed && trace->truncation == TRUNCATION_NONE))
		trace->truncation = TRUNCATION_RUNTIME;
	trace->frames = merger->frames.items;
	trace->count = merger->frames.count;
}
