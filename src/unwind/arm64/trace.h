/* The part of arm64 in a trace through code (trace/trace.h). */
#pragma once

#include "unwind/trace/trace.h"

struct trace_move arm64_advance(const struct architecture *arch, const struct code_reader *code,
				struct trace_path *path);

bool arm64_infer_rule(const struct architecture *arch, struct code_reader *code,
		      uint64_t start_vaddr, struct code_site site, struct traced_rule *rule);
