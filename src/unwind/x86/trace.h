/*
 * Unwind rules for x86 code that has none, by following its instructions for a bounded time:
 * from the site to a return, which shows where the return address lies, or else from the start of
 * the function to the site. The result is a guess, which the caller has to check.
 */
#pragma once

#include "unwind/architecture.h"
#include "unwind/x86/decode.h"

bool x86_decode_at(const struct architecture *arch, struct binary *binary, uint64_t elf_vaddr,
		   struct x86_instruction *instruction);

bool x86_infer_rules(const struct architecture *arch, uint64_t start_vaddr, struct code_site site,
		     struct cfi_row *row);
