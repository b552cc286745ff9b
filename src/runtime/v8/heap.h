/*
 * Reads V8's objects from the live process, which goes on moving and freeing them. All of it is
 * untrusted: a read that fails sets the reader's `failed`, and gives zero.
 */
#pragma once

#include "runtime/live/cache.h"
#include "runtime/v8/layout.h"

struct v8_heap {
	struct v8_layout layout;
	struct live_reader reader;
	struct live_cache cache;
};

static inline uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return live_reader_word(&heap->reader, object - 1 + offset);
}

static inline int32_t v8_small_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* UINT16_MAX for what is no object. */
uint16_t v8_type_of(struct v8_heap *heap, uint64_t object);

/* A weak reference comes as a strong one. 0 past the end. */
uint64_t v8_array_item(struct v8_heap *heap, uint64_t array, uint32_t index);
/* To free. NULL if it cannot be read, or is very long. */
uint8_t *v8_array_bytes(struct v8_heap *heap, uint64_t array, size_t *size);

uint32_t v8_string_length(struct v8_heap *heap, uint64_t string);

/* Shows it the string's first UTF-16, in pieces. False if it is no string, or cannot be read. */
bool v8_string_read(struct v8_heap *heap, uint64_t string, size_t max_length,
		    void (*take)(void *context, const uint16_t *units, size_t count),
		    void *context);

/* As UTF-8, to free. A long one is cut. NULL if it is no string, or cannot be read. */
char *v8_string_text(struct v8_heap *heap, uint64_t string);

/* A copy in the cache, or NULL. */
void *v8_keep(struct v8_heap *heap, const void *bytes, size_t size);
