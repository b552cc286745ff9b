#include "runtime/perl/pairing.h"

#include <string.h>

#define IN_NO_FRAME 1 /* as an address */

struct pairing {
	const struct perl_loops *loops;
	const struct user_stack_trace *native;
	size_t loops_left;
	/* Of each kind, by how many the loops that are left outnumber the runs. */
	ssize_t spare[PERL_ENTRY_COUNT];
	bool is_after_open_block;
};

static enum perl_entry entry_of(const struct script_frame *outermost)
{
	return outermost->detail & PERL_DETAIL_ENTRY_MASK;
}

static const struct perl_loop *next_loop(const struct pairing *pairing)
{
	return pairing->loops_left ? &pairing->loops->items[pairing->loops_left - 1] : NULL;
}

static void pass_idle_loops(struct pairing *pairing, const struct script_frame *outermost)
{
	enum perl_entry entry = entry_of(outermost);
	uint64_t outer_op = outermost->stack_address;

	for (const struct perl_loop *loop; (loop = next_loop(pairing)); pairing->loops_left--) {
		bool is_other = loop->entry == entry ? outer_op && outer_op < loop->caller_end
						     : pairing->spare[entry] >= 0;

		if (!is_other || pairing->spare[loop->entry] <= 0)
			return;
		pairing->spare[loop->entry]--;
	}
}

/* Gives the run its loop's address, or joins it to the one outside. False if it does not run. */
static bool place_run(struct pairing *pairing, struct script_frame *outermost)
{
	enum perl_entry entry = entry_of(outermost);
	bool is_last_op = pairing->is_after_open_block && pairing->spare[entry] < 0 &&
			  outermost->detail & PERL_DETAIL_MAY_BE_LAST_OP;

	pairing->is_after_open_block = false;
	if (is_last_op) {
		pairing->spare[entry]++;
		outermost->is_entry = false;
		return true;
	}
	pass_idle_loops(pairing, outermost);

	const struct perl_loop *loop = next_loop(pairing);
	if (!loop || loop->entry != entry) {
		pairing->spare[entry]++;
		return false;
	}
	outermost->stack_address = pairing->native->frames[loop->index].sp;
	pairing->is_after_open_block = outermost->detail & PERL_DETAIL_ENDS_OPEN;
	pairing->loops_left--;
	return true;
}

static void leave_out(const struct script_frame *resting, struct script_frame *caller)
{
	if (resting->detail & PERL_DETAIL_MAY_BE_HALF_MADE)
		caller->position = 0;
}

/* Returns how many frames are left, or -1 if the two stacks do not fit. */
static ssize_t pair_whole(const struct perl_loops *loops, const struct user_stack_trace *native,
			  struct script_frame *frames, size_t count)
{
	struct pairing pairing = { loops, native, .loops_left = loops->count };
	size_t first_kept = count;

	for (size_t i = 0; i < loops->count; i++)
		pairing.spare[loops->items[i].entry]++;
	for (size_t i = 0; i < count; i++)
		pairing.spare[entry_of(&frames[i])] -= frames[i].is_entry;
	/* The outer loops are another interpreter's, as while that of a new thread is made. */
	if (pairing.spare[PERL_ENTRY_MAIN] > 0)
		return -1;

	for (size_t i = count; i--;) {
		if (!frames[i].is_entry || place_run(&pairing, &frames[i]))
			frames[--first_kept] = frames[i];
		else if (i && !frames[i - 1].is_entry)
			return -1; /* it has called a sub, so it does run */
		else if (first_kept < count)
			leave_out(&frames[i], &frames[first_kept]);
	}
	memmove(frames, frames + first_kept, (count - first_kept) * sizeof(*frames));
	return (ssize_t)(count - first_kept);
}

/* Only the innermost loop is certain, so all frames take its place and the rest is left out. */
static size_t join_runs(const struct perl_loops *loops, const struct script_stack *script,
			struct script_frame *frames, struct user_stack_trace *native)
{
	const struct perl_loop *loop = loops->count ? &loops->items[0] : NULL;
	const struct script_frame *first = &script->frames[0];
	bool rests = loop && loop->caller_end && first->is_entry &&
		     entry_of(first) != loop->entry &&
		     !(first->detail & PERL_DETAIL_MAY_BE_LAST_OP);
	size_t count = script->frame_count - rests;

	for (size_t i = 0; i < count; i++) {
		frames[i] = first[i + rests];
		frames[i].is_entry = i + 1 == count;
		frames[i].stack_address = loop ? native->frames[loop->index].sp : IN_NO_FRAME;
	}
	if (rests && count)
		leave_out(first, &frames[0]);
	if (loop)
		native->count = loop->index + 1;
	if (native->truncation == TRUNCATION_NONE)
		native->truncation = TRUNCATION_RUNTIME;
	return count;
}

size_t perl_pair(const struct perl_loops *loops, const struct script_stack *script,
		 struct script_frame *frames, struct user_stack_trace *native)
{
	bool is_whole = native->truncation == TRUNCATION_NONE;

	/* A thread keeps its pointer to an interpreter that another has taken over. */
	if (!loops->count && !(frames[0].detail & PERL_DETAIL_ONLY_THREAD))
		return 0;
	if (is_whole && !loops->is_cut && script->walk == SCRIPT_WALK_WHOLE) {
		ssize_t count = pair_whole(loops, native, frames, script->frame_count);

		if (count >= 0)
			return (size_t)count;
	}
	if (loops->count || !is_whole)
		return join_runs(loops, script, frames, native);
	native->truncation = TRUNCATION_RUNTIME;
	return 0;
}
