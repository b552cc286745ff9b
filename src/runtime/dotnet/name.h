/* A method's name from its module's metadata, as in "Shop.Cart.Total". */
#pragma once

#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/vm.h"

#define DOTNET_NAME_PART_SIZE 256

/* By their rows. From malloc(); NULL if it cannot be read, or if the method is not that type's. */
char *dotnet_name(struct dotnet_vm *vm, const struct dotnet_metadata *metadata, uint64_t type,
		  uint64_t method);
