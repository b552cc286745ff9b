/*
 * Finds the function at an address by the runtime's own tables. Its code lies in sections: heaps
 * that the JIT fills, ReadyToRun images, and stubs. A method has one function for its body, and one
 * more, a funclet, for each catch, finally and filter.
 */
#pragma once

#include "runtime/dotnet/vm.h"

struct dotnet_section {
	uint64_t start, end;
	uint64_t heap, module; /* one of these, or neither for stubs */
	bool is_freeable;
};

struct dotnet_function {
	uint64_t start, end;
	uint64_t method; /* 0 for a stub, or where an image's function is of no known method */
	uint64_t unwind_info; /* 0 for a stub */
	bool is_funclet;
};

/* map is the address of the runtime's map of sections. */
bool dotnet_section_find(struct live_reader *reader, uint64_t map, uint64_t pc,
			 struct dotnet_section *section);

/* Adds to the proof. What it finds holds pc. */
bool dotnet_function_find(struct dotnet_vm *vm, const struct dotnet_section *section, uint64_t pc,
			  struct dotnet_function *function);
