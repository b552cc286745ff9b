/*
 * Adds the Perl frames of a thread that stands still to its record. See bpf/script/walk.h.
 *
 * Perl has a context for each sub, eval, loop and block that it is in. Each keeps the statement
 * that was running before it, which is where the next frame out stands. The innermost context may
 * be half made or half gone.
 */
#pragma once

#include "runtime/perl/bpf/code.h"

#define PERL_STEPS_PER_CALL 64
#define PERL_CALLS 128

/* Of the context in hand. The field is in the low bits. */
static __always_inline __u64 perl_context(struct perl_walker *walker, __u64 offset)
{
	__u64 word = 0;

	if (!script_read_near(&walker->script.windows[0], &word, sizeof(word),
			      walker->context + (offset & ~7ULL)))
		walker->script.outcome = RECORD_SCRIPT_FAILED;
	return word >> offset % 8 * 8;
}

/* That of walker->statement, if it is in the file that is in hand; or 0. */
VERIFIED_ONCE int perl_line_in_file(void)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return 0;

	__u64 file = perl_hash(walker, walker->file, false);
	int line = perl_read_statement(walker->statement);

	return file && perl_hash(walker, walker->file, false) == file ? line : 0;
}

/* Until a sub's first statement, its caller's is current. Only in a recursion is that its own. */
VERIFIED_ONCE int perl_has_begun(__u64 cv)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return false;
	if (walker->statement != perl_context(walker, PERL_CONTEXT_STATEMENT))
		return true;

	__s64 caller = (__s32)perl_context(walker, PERL_CONTEXT_OUTER_CALL);
	return cv && caller >= 0 &&
	       read_user_word(walker->contexts + caller * PERL_CONTEXT_BYTES + PERL_CONTEXT_CV) ==
		       cv;
}

/* The next three set the code's key, and return the frame's line or 0; or -1 without a frame. */

VERIFIED_ONCE int perl_take_sub(__u64 type)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return -1;

	__u64 cv = perl_context(walker, PERL_CONTEXT_CV);
	if (cv && !settings.wants_lines && script_recall_code(&walker->script, cv))
		return 0;

	int first_line = perl_read_sub(cv, type);
	walker->script.code.key = 0;
	/* It is let go of first, which may run the destructors of what a closure holds. */
	if (first_line < 0)
		return walker->is_at_top || (!cv && perl_context(walker, PERL_CONTEXT_RETURN_OP))
			       ? -1
			       : 0;
	perl_identify(cv, PERL_CODE_SUB, first_line);
	return settings.wants_lines && perl_has_begun(cv) ? perl_line_in_file() : 0;
}

/* Code that goes by a statement: the one that runs it, or for the main program any of its own. */
VERIFIED_ONCE int perl_take_block(__u64 kind)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return -1;

	bool is_main = kind == PERL_CODE_MAIN;
	__u32 line = perl_read_statement(is_main ? walker->outermost_statement
						 : perl_context(walker, PERL_CONTEXT_STATEMENT));

	walker->name = walker->package = 0;
	perl_identify(0, kind, is_main ? 0 : line);
	/* The lines of a string are not those of the file. */
	return settings.wants_lines && kind != PERL_CODE_EVAL ? perl_line_in_file() : 0;
}

VERIFIED_ONCE int perl_take_file(__u64 op)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return -1;

	struct script_walker *script = &walker->script;
	if (!perl_body(script, perl_context(walker, PERL_CONTEXT_REQUIRED), PERL_TYPE_STRING))
		return -1;
	walker->file = script_field(script, PERL_SV_DATA);
	walker->name = walker->package = 0;
	perl_identify(0, op == walker->layout.require_op ? PERL_CODE_REQUIRE : PERL_CODE_DO, 0);
	return settings.wants_lines && perl_has_begun(0) ? perl_read_statement(walker->statement)
							 : 0;
}

/* C saves the op that was running just before it calls a sub. Only one on its stack matters. */
static __always_inline __u64 perl_outer_op(struct perl_walker *walker)
{
	__u64 saved = read_user_word(walker->base + walker->layout.saved);
	__u64 count = (__u32)perl_context(walker, PERL_CONTEXT_SAVED_COUNT);
	__u64 op = count >= 2 ? read_user_word(saved + (count - 2) * sizeof(__u64)) : 0;

	return op - walker->script.registers.sp < walker->script.stack_bytes ? op : 0;
}

/* Of the code that has been taken. Unless it is a block, the context tells whether C called it. */
VERIFIED_ONCE int perl_add_frame(__u64 line, __u64 detail)
{
	struct perl_walker *walker = perl_walker();
	if (!walker)
		return 0;

	struct script_walker *script = &walker->script;
	enum perl_entry entry = detail & PERL_DETAIL_ENTRY_MASK;
	bool is_call = entry == PERL_ENTRY_CALL || entry == PERL_ENTRY_EVAL;
	bool ends_run = !is_call || !perl_context(walker, PERL_CONTEXT_RETURN_OP);

	if (!ends_run)
		detail = 0;
	else if (is_call && walker->context != walker->contexts)
		detail |= PERL_DETAIL_MAY_BE_LAST_OP;
	if (script->is_only_thread)
		detail |= PERL_DETAIL_ONLY_THREAD;
	script_add_record(script, (struct script_frame_record){ script->code.key, (__s32)line,
								(__u32)detail });
	if (ends_run)
		script_end_run(script, entry == PERL_ENTRY_CALL ? perl_outer_op(walker) : 0);
	return 0;
}

/*
 * head is the first word of the context in hand. Returns whether that is a frame. As a call, this
 * would make the scan of a text the ninth level.
 */
static __always_inline bool perl_add_context(const struct perl_walker *walker, __u64 head,
					     bool may_be_half_made)
{
	bool is_first = walker->context == walker->contexts;
	__u8 type = head & PERL_CONTEXT_TYPE_MASK;
	__u64 detail = PERL_ENTRY_BLOCK | PERL_DETAIL_ENDS_OPEN;
	int line;

	if (type == PERL_CONTEXT_SUB && head & PERL_SUB_IS_IN_PATTERN) {
		line = perl_take_block(PERL_CODE_PATTERN);
	} else if (type == PERL_CONTEXT_SUB) {
		line = perl_take_sub(PERL_TYPE_CODE);
		detail = head & PERL_SUB_IS_MULTICALL ? PERL_ENTRY_BLOCK : PERL_ENTRY_CALL;
	} else if (type == PERL_CONTEXT_FORMAT) {
		line = perl_take_sub(PERL_TYPE_FORMAT);
		detail = PERL_ENTRY_CALL;
	} else if (type == PERL_CONTEXT_EVAL && !(head & PERL_EVAL_IS_BLOCK)) {
		line = head & PERL_EVAL_IS_STRING
			       ? perl_take_block(PERL_CODE_EVAL)
			       : perl_take_file(head >> PERL_CONTEXT_OP_BITS & PERL_OP_TYPE_MASK);
		detail = PERL_ENTRY_EVAL;
	} else if (type == PERL_CONTEXT_DEFER) {
		line = perl_take_block(PERL_CODE_DEFER);
	} else if (type == PERL_CONTEXT_SORT && is_first && walker->is_sort) {
		line = perl_take_block(PERL_CODE_SORT);
	} else if (type == PERL_CONTEXT_BLOCK && is_first && !walker->outer_stack) {
		line = perl_take_block(PERL_CODE_MAIN);
		detail = PERL_ENTRY_MAIN;
	} else {
		return false;
	}
	if (may_be_half_made)
		detail |= PERL_DETAIL_MAY_BE_HALF_MADE;
	if (line >= 0)
		perl_add_frame(line, detail);
	return line >= 0;
}

/* Returns whether to go on. */
VERIFIED_ONCE int perl_step(void)
{
	struct perl_walker *walker = perl_walker();
	if (!walker || walker->script.outcome != RECORD_SCRIPT_WHOLE)
		return false;
	if (walker->index < 0) {
		if (!walker->outer_stack)
			return false;
		walker->is_at_top = false;
		if (!perl_open_stack(walker, walker->outer_stack))
			walker->script.outcome = RECORD_SCRIPT_FAILED;
		return true;
	}

	__s64 index = walker->index--;
	walker->context = walker->contexts + index * PERL_CONTEXT_BYTES;

	__u64 head = perl_context(walker, 0), type = head & PERL_CONTEXT_TYPE_MASK;
	__u64 statement = perl_context(walker, PERL_CONTEXT_STATEMENT);
	if (walker->script.outcome != RECORD_SCRIPT_WHOLE || !script_has_room(&walker->script))
		return false;

	bool is_call = type == PERL_CONTEXT_SUB || type == PERL_CONTEXT_FORMAT ||
		       (type == PERL_CONTEXT_EVAL && !(head & PERL_EVAL_IS_BLOCK));
	/* A call is linked once it is made. Of a block, nothing tells that. */
	bool may_be_half_made = walker->is_at_top && !is_call && statement != walker->statement;
	bool is_frame = (!is_call || index <= walker->top_call) &&
			perl_add_context(walker, head, may_be_half_made);
	bool is_certain = is_frame || !walker->is_at_top;

	if (is_frame || is_call)
		walker->statement = is_certain || statement == walker->statement ? statement : 0;
	if (is_certain && !may_be_half_made && type != PERL_CONTEXT_SUBSTITUTION)
		walker->outermost_statement = statement;
	else if (is_call)
		walker->outermost_statement = walker->statement;
	walker->is_at_top = false;
	return true;
}

VERIFIED_ONCE int perl_steps(void)
{
	for (int i = 0; i < PERL_STEPS_PER_CALL; i++) {
		if (!perl_step())
			return false;
	}
	return true;
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct perl_walker *walker = (struct perl_walker *)script;

	walker->statement = read_user_word(walker->base + walker->layout.statement);
	walker->outermost_statement = walker->statement;
	walker->is_at_top = true;
	for (int i = 0; i < PERL_CALLS && perl_steps(); i++)
		;

	bool has_more = walker->index >= 0 || walker->outer_stack;
	/* Subs may stand on no context of the main program if a module has switched the stacks. */
	if (!has_more && script->outcome == RECORD_SCRIPT_WHOLE)
		script_end_run(script, 0);
	script_end_frames(script, has_more);
}

#include "bpf/script/walk.h"
