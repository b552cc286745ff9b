/*
 * A step to the caller that was worked out from code: each register by a value of trace/values.h.
 */
#pragma once

#include "unwind/architecture.h"
#include "unwind/trace/values.h"

#define TRACED_MAX_RESTORED 12

struct traced_rule {
	struct value sp, pc;
	uint32_t lost; /* a bit for each register that the rest of the function overwrites */
	uint32_t restored; /* and for each that has one of the values; others stay as they are */
	uint32_t may_jump; /* pc may also be where the function goes on */
	struct value values[TRACED_MAX_RESTORED]; /* lowest register first */
};

/* From the values where a path leaves its function, for `target`. False if they do not tell. */
bool traced_rule_from_exit(const struct architecture *arch, const struct trace_values *values,
			   struct value target, struct traced_rule *rule);

/* From those at the site, on a path from the start of the function. */
bool traced_rule_from_start(const struct architecture *arch, const struct trace_values *values,
			    struct traced_rule *rule);

/* What the caller has in a register, other than sp and pc. */
struct value traced_rule_value(const struct traced_rule *rule, unsigned int number);

/* As frame_rule_apply_compact(). */
int traced_rule_apply(const struct architecture *arch, const struct traced_rule *rule,
		      struct stack_memory *stack, struct registers *registers);
