/* What the instructions of code without a file say, as far as the process's pages can be read. */
#pragma once

#include "unwind/walk.h"

/* What a trace has found there before, which may be out of date; or NULL. */
const struct site_rule *generated_code_last_rule(struct walk *walk,
						 const struct position *position);

/* RULE_INFERRED, RULE_MISSING, or RULE_UNREADABLE if it is not the code that ran. */
struct site_rule generated_code_rule(struct walk *walk, const struct position *position);

bool generated_code_follows_call(struct walk *walk, uint64_t address);

/* For code that has given a rule: whether its copy may be of what has replaced it since. */
bool generated_code_may_be_newer(struct walk *walk, const struct position *position);
