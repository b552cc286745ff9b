/* A descriptor in a process's memory. */
#pragma once

#include "fake_image.h"
#include "runtime/dotnet/descriptor.h"

static inline void fake_describe(const void *text, size_t size, struct dotnet_layout *layout)
{
	AUTO(free) struct fake_memory *memory = xzalloc(sizeof(*memory));
	struct live_reader reader;

	memory->interface = (struct remote_memory){ fake_read, fake_keep };
	fake_text(memory, FAKE_BASE, "DNCCDAC");
	fake_put(memory, fake_put(memory, FAKE_BASE + 12, 4, size), 8, FAKE_BASE + 40);
	memcpy(fake_at(memory, FAKE_BASE + 40), text, MIN(size, FAKE_BYTES - 40));
	live_reader_init(&reader, &memory->interface);
	dotnet_descriptor_apply(&reader, FAKE_BASE, layout);
	live_reader_done(&reader);
}
