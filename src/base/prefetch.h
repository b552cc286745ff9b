/* Asks the CPU for memory that is about to be read. The bytes need not exist. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE_BYTES 64

static inline void prefetch_bytes(const void *bytes, size_t len)
{
	for (size_t offset = 0; offset < len; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const void *)((uintptr_t)bytes + offset));
}
