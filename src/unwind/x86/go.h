/* The layout of Go's frames on x86. See struct architecture. */
#pragma once

#include "unwind/architecture.h"

bool x86_leave_go_frame(const struct architecture *arch, struct go_rule rule, bool is_return,
			struct stack_memory *stack, struct registers *registers);
uint64_t x86_go_sp_by_frame_pointer(const struct architecture *arch, int32_t sp_delta,
				    const struct registers *registers);
