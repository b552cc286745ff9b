/* From version 9, CoreCLR describes some of its structures in JSON. It is untrusted. */
#pragma once

#include "runtime/dotnet/layout.h"
#include "runtime/live/reader.h"

/* Overwrites the offsets that the descriptor at that address has, and leaves the others. */
void dotnet_descriptor_apply(struct live_reader *reader, uint64_t address,
			     struct dotnet_layout *layout);
