/* Two questions about all paths through a function. In doubt, the answer is yes. */
#pragma once

#include "heap/code.h"

bool paths_may_return(struct allocator_code *code, struct destination callee);

/* Whether it may return without having called a function that is probed. */
bool paths_may_bypass_probes(struct allocator_code *code, uint64_t start_vaddr);
