/* From the runtime's record of a method, its MethodDesc, to its name. */
#pragma once

#include "runtime/dotnet/vm.h"

struct dotnet_method {
	char *name; /* to free; or NULL */
	bool is_dynamic; /* it is in no assembly, and may be freed by itself */
	bool is_emitted; /* its module grows, and has its metadata moved then */
};

/* Adds to the proof. */
struct dotnet_method dotnet_method_read(struct dotnet_vm *vm, uint64_t method, bool is_freeable);
