/* An assembly's PE image in the memory of a process, be it from a file or from bytes. Untrusted. */
#pragma once

#include "runtime/live/reader.h"

struct dotnet_span {
	uint64_t address, size;
};

/*
 * Where its metadata is; empty if it has none. An image is mapped if its sections lie at their
 * relative addresses, and otherwise lies as in its file.
 */
struct dotnet_span dotnet_image_metadata(struct live_reader *reader, uint64_t base, bool is_mapped);
