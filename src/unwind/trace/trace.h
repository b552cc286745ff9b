/*
 * Unwind rules for code that has none, by following its instructions for a bounded time: from the
 * site to a return, which shows where the return address lies, or else from the start of the
 * function to the site. The result is a guess, which the caller has to check.
 *
 * This is the search. Each architecture says what one instruction does.
 */
#pragma once

#include "unwind/trace/rule.h"

/* How sure it is that a path has left its function in the way that it seems to. */
enum confidence {
	CONFIDENCE_NONE,
	CONFIDENCE_GUESS, /* a jump to anywhere, taken for a tail call */
	CONFIDENCE_LOW,
	CONFIDENCE_HIGH,
};

struct trace_path {
	uint64_t address;
	unsigned int call_count;
	struct value sp_at_call; /* the last one */
	bool left_function; /* by the look of what followed that call */
	bool after_add;
	struct trace_values values;
};

/* What an instruction does, besides changing the path's values and moving its address on. */
struct trace_move {
	enum {
		MOVE_ON,
		MOVE_CALL,
		MOVE_BRANCH, /* conditional */
		MOVE_JUMP,
		MOVE_EXIT,
		MOVE_NOWHERE,
	} kind;
	uint64_t target_address; /* of a branch or a jump */

	/* Of an exit. */
	struct value target;
	enum confidence confidence;
	bool may_jump;
};

/* For a jump to `target`: whether a sample can tell where that is, so that nothing is guessed. */
bool trace_can_follow_jump(const struct architecture *arch, const struct trace_path *path,
			   struct value target);

enum confidence trace_to_exit(const struct architecture *arch, struct code_reader *code,
			      uint64_t address, bool is_return, struct traced_rule *rule);
bool trace_from_start(const struct architecture *arch, struct code_reader *code,
		      uint64_t start_address, uint64_t address, struct traced_rule *rule);
