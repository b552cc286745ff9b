/*
 * Unwind rules for arm64 code that has none, by following its instructions for a bounded time:
 * from the site to a return, or else from the function's prologue to the site. The result is a
 * guess, which the caller has to check.
 */
#pragma once

#include "unwind/architecture.h"

bool arm64_infer_rules(const struct architecture *arch, uint64_t start_vaddr, struct code_site site,
		       struct cfi_row *row);
