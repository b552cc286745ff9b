/* The part of x86 in a trace through code (trace/trace.h). */
#pragma once

#include "unwind/trace/trace.h"
#include "unwind/x86/decode.h"

bool x86_decode_at(const struct architecture *arch, struct binary *binary, uint64_t elf_vaddr,
		   struct x86_instruction *instruction);

struct trace_move x86_advance(const struct architecture *arch, const struct code_reader *code,
			      struct trace_path *path);

bool x86_infer_rule(const struct architecture *arch, struct code_reader *code, uint64_t start_vaddr,
		    struct code_site site, struct traced_rule *rule);
