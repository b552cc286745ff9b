/*
 * Where a function's jumps and calls lead. It tries each byte as an instruction, and so also takes
 * some operands for one. The code is untrusted.
 */
#pragma once

#include "base/vector.h"
#include "binary/binary.h"
#include "event/sample.h"

struct vaddr_list {
	uint64_t *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* By its symbol or its unwind entry, up to a limit. */
size_t branches_function_bytes(struct binary *binary, uint64_t start_vaddr);

/* Each place in other code once. The caller frees the list. */
struct vaddr_list branches_out_of(struct binary *binary, uint64_t start_vaddr, enum abi abi,
				  bool with_calls);

/* Those of its calls and jumps that lead to the start of a function. */
struct vaddr_list branches_to_functions(struct binary *binary, uint64_t start_vaddr, enum abi abi);
