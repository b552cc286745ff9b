/* Unwinds through the code of opcache's JIT, which has no frame of its own in the usual VM. */
#pragma once

#include "runtime/runtime.h"

struct php_jit {
	uint64_t engine_address; /* any in PHP's code */
	uint64_t buffer; /* the mapping in which its code was last met */
	bool has_looked;
	uint64_t body_address; /* in execute_ex(), where its frame is as usual; or 0 */
};

enum runtime_outcome php_jit_step(void *state, struct runtime_step *step);
