#include "runtime/perl/natives.h"

#include "base/alloc.h"
#include "runtime/script/loops.h"

#define MIN_JUMP_BUFFER_BYTES 200

enum function {
	STANDARD_LOOP,
	DEBUG_LOOP,
	RUN,
	CALL,
	OVERLOAD,
	EVAL,
	FUNCTION_COUNT
};

static const struct loop_recipe recipes[FUNCTION_COUNT] = {
	[STANDARD_LOOP] = { .loop = "Perl_runops_standard" },
	[DEBUG_LOOP] = { .loop = "Perl_runops_debug" },
	[RUN] = { .loop = "perl_run" },
	[CALL] = { .loop = "Perl_call_sv" },
	[OVERLOAD] = { .loop = "Perl_amagic_call" },
	[EVAL] = { .loop = "Perl_eval_sv" },
};

struct perl_natives {
	/* Each takes one function for the loop, and so knows its frames. */
	struct script_loops *finders[FUNCTION_COUNT];
};

struct search {
	struct perl_natives *natives;
	const struct user_stack_trace *native;
	enum abi abi;
};

void *perl_natives_new(const struct runtime_host *host)
{
	struct perl_natives *natives = xmalloc(sizeof(*natives));

	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		natives->finders[i] = script_loops_new(&recipes[i]);
	return natives;
}

void perl_natives_free(void *natives)
{
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		script_loops_free(((struct perl_natives *)natives)->finders[i]);
	free(natives);
}

enum loop_role perl_natives_role(void *natives, const struct code_location *code, enum abi abi)
{
	struct script_loops **finders = ((struct perl_natives *)natives)->finders;
	enum loop_role role = script_loops_role(finders[STANDARD_LOOP], code, abi);

	if (role == LOOP_ROLE_OTHER &&
	    script_loops_role(finders[DEBUG_LOOP], code, abi) == LOOP_ROLE_LOOP)
		return LOOP_ROLE_LOOP;
	return role;
}

static bool is_in(const struct search *search, size_t index, enum function function)
{
	return index < search->native->count &&
	       script_loops_role(search->natives->finders[function],
				 &search->native->frames[index].code,
				 search->abi) == LOOP_ROLE_LOOP;
}

static enum loop_role role_at(const struct search *search, size_t index)
{
	return index < search->native->count
		       ? perl_natives_role(search->natives, &search->native->frames[index].code,
					   search->abi)
		       : LOOP_ROLE_NONE;
}

static uint64_t sp_at(const struct search *search, size_t index)
{
	return index < search->native->count ? search->native->frames[index].sp : 0;
}

static enum perl_entry entry_of(const struct search *search, size_t loop)
{
	if (is_in(search, loop + 1, RUN))
		return PERL_ENTRY_MAIN;
	if (is_in(search, loop + 1, CALL) || is_in(search, loop + 1, OVERLOAD))
		return PERL_ENTRY_CALL;
	if (is_in(search, loop + 1, EVAL))
		return PERL_ENTRY_EVAL;
	/* Unless it is inlined, a static function lies between. */
	return is_in(search, loop + 2, RUN) ? PERL_ENTRY_MAIN : PERL_ENTRY_BLOCK;
}

/*
 * At the first eval in a run that C has started, the op calls docatch(), whose own loop takes over
 * the rest of the run. That function is static, but no other of Perl's lies this close between two
 * loops and holds a jump buffer. Returns the loop that was taken over, or 0.
 */
static size_t find_replaced_loop(const struct search *search, size_t loop)
{
	if (role_at(search, loop + 1) != LOOP_ROLE_OTHER ||
	    sp_at(search, loop + 2) < sp_at(search, loop + 1) + MIN_JUMP_BUFFER_BYTES)
		return 0;
	if (role_at(search, loop + 2) == LOOP_ROLE_LOOP)
		return loop + 2;
	return role_at(search, loop + 3) == LOOP_ROLE_LOOP ? loop + 3 : 0;
}

void perl_natives_find_loops(void *natives, const struct user_stack_trace *native, enum abi abi,
			     struct perl_loops *out)
{
	const struct search search = { natives, native, abi };

	out->count = 0;
	out->is_cut = false;
	for (size_t i = 0; i < native->count; i++) {
		/* On arm64 a call has no room on the stack at its first instruction. */
		if (role_at(&search, i) != LOOP_ROLE_LOOP || !sp_at(&search, i) ||
		    sp_at(&search, i) == sp_at(&search, i + 1))
			continue;
		if (out->count == PERL_MAX_LOOPS) {
			out->is_cut = true;
			return;
		}

		struct perl_loop *loop = &out->items[out->count++];
		size_t replaced;

		loop->index = i;
		while ((loop->entry = entry_of(&search, i)) == PERL_ENTRY_BLOCK &&
		       (replaced = find_replaced_loop(&search, i)))
			i = replaced;
		loop->caller_end = sp_at(&search, i + 2);
	}
}
