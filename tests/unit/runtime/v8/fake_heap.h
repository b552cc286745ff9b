/* A few of V8's objects, laid out as in version 12, in memory that stands for a process's. */
#pragma once

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/v8/code.h"

#define FAKE_BASE 0x40000000ULL
#define FAKE_BYTES (16 * KIB)
#define FAKE_SMALL(number) ((uint64_t)(uint32_t)(number) << 32)
#define FAKE_CODE_BYTES 64

enum fake_type {
	FAKE_WIDE_STRING = 0,
	FAKE_STRING = 8,
	FAKE_CONS = 9,
	FAKE_EXTERNAL = 10,
	FAKE_SLICED = 11,
	FAKE_THIN = 13,
	FAKE_SHARED = 200,
	FAKE_SCRIPT,
	FAKE_SCOPE,
	FAKE_BYTECODE,
	FAKE_CODE,
	FAKE_INSTRUCTIONS,
	FAKE_ARRAY,
};

struct fake_v8 {
	struct remote_memory memory;
	uint8_t bytes[FAKE_BYTES];
	uint64_t used;

	struct v8_heap heap;
	struct v8_functions functions;
	struct v8_codes codes;
};

static inline int fake_read(struct remote_memory *memory, const struct remote_span *spans,
			    size_t count, void *out)
{
	for (size_t i = 0; i < count; out = (char *)out + spans[i++].len) {
		uint64_t at = spans[i].address - FAKE_BASE;

		if (at > FAKE_BYTES || spans[i].len > FAKE_BYTES - at)
			return -EFAULT;
		memcpy(out, ((struct fake_v8 *)memory)->bytes + at, spans[i].len);
	}
	return 0;
}

static inline void fake_keep_memory(struct remote_memory *memory)
{
}

static inline struct fake_v8 *fake_v8_new(void)
{
	struct fake_v8 *v8 = xzalloc(sizeof(*v8));

	v8->memory = (struct remote_memory){ fake_read, fake_keep_memory };
	v8->used = 32;
	v8->heap.layout = (struct v8_layout){ 0,
					      1204,
					      16,
					      32,
					      24,
					      64,
					      8,
					      16,
					      48,
					      52,
					      32,
					      2,
					      6,
					      24,
					      52,
					      3,
					      10,
					      FAKE_SHARED,
					      FAKE_SCRIPT,
					      FAKE_SCOPE,
					      FAKE_BYTECODE,
					      FAKE_CODE,
					      FAKE_INSTRUCTIONS,
					      8,
					      0 };
	v8->functions.heap = &v8->heap;
	v8->codes = (struct v8_codes){ &v8->functions, .wants_lines = true };
	live_reader_init(&v8->heap.reader, &v8->memory);
	v8_functions_clear(&v8->functions);
	return v8;
}

static inline void fake_v8_free(struct fake_v8 *v8)
{
	v8_codes_clear(&v8->codes);
	v8_functions_clear(&v8->functions);
	live_cache_clear(&v8->heap.cache);
	live_reader_done(&v8->heap.reader);
	free(v8);
}
DEFINE_AUTO(struct fake_v8 *, fake_v8_free)

static inline void fake_begin_sample(struct fake_v8 *v8)
{
	live_cache_begin(&v8->heap.cache, &v8->heap.reader, UINT64_MAX);
	live_reader_refresh(&v8->heap.reader);
}

static inline void fake_put(struct fake_v8 *v8, uint64_t object, size_t offset, const void *bytes,
			    size_t size)
{
	memcpy(v8->bytes + (object - 1 - FAKE_BASE) + offset, bytes, size);
}

static inline void fake_set(struct fake_v8 *v8, uint64_t object, size_t offset, uint64_t word)
{
	fake_put(v8, object, offset, &word, sizeof(word));
}

/* Its map lies just before it. */
static inline uint64_t fake_object(struct fake_v8 *v8, enum fake_type type, size_t size)
{
	uint64_t map = FAKE_BASE + v8->used + 1, object = map + 16;

	v8->used += 16 + roundup(size, 16);
	fake_put(v8, map, V8_MAP_TYPE, &(uint16_t){ (uint16_t)type }, 2);
	fake_set(v8, object, 0, map);
	return object;
}

/* Of a string, or of an array of bytes or words. */
static inline uint64_t fake_sequence(struct fake_v8 *v8, enum fake_type type, size_t length,
				     const void *bytes, size_t size)
{
	uint64_t object = fake_object(v8, type, 16 + size);

	fake_set(v8, object, 8, FAKE_SMALL(length));
	fake_put(v8, object, 16, bytes, size);
	return object;
}

static inline uint64_t fake_string(struct fake_v8 *v8, const char *text)
{
	return fake_sequence(v8, FAKE_STRING, strlen(text), text, strlen(text));
}

static inline uint64_t fake_indirect_string(struct fake_v8 *v8, enum fake_type type, size_t length,
					    uint64_t first, uint64_t second)
{
	return fake_sequence(v8, type, length, (uint64_t[]){ first, second }, 16);
}

static inline uint64_t fake_script(struct fake_v8 *v8, int id, const char *name, uint64_t source)
{
	uint64_t script = fake_object(v8, FAKE_SCRIPT, 80);

	fake_set(v8, script, V8_SCRIPT_SOURCE, source);
	fake_set(v8, script, V8_SCRIPT_NAME, fake_string(v8, name));
	fake_set(v8, script, V8_SCRIPT_ID, FAKE_SMALL(id));
	return script;
}

static inline uint64_t fake_function(struct fake_v8 *v8, uint64_t script, int number,
				     const char *name, int start)
{
	uint64_t shared = fake_object(v8, FAKE_SHARED, 64), scope = fake_object(v8, FAKE_SCOPE, 80);

	fake_set(v8, scope, 32, fake_string(v8, name));
	fake_set(v8, scope, 48, fake_string(v8, ""));
	fake_set(v8, scope, 56, FAKE_SMALL(start));
	fake_set(v8, scope, 64, FAKE_SMALL(start + 1000));
	fake_set(v8, shared, 16, scope);
	fake_set(v8, shared, 32, script);
	fake_set(v8, shared, 48, FAKE_SMALL(number));
	return shared;
}

/* Optimized code of outer, with inner inlined from its tenth byte on. Returns where that starts. */
static inline uint64_t fake_code(struct fake_v8 *v8, uint64_t outer, uint64_t inner)
{
	/* Position 20 from the start; then, 10 bytes on, position 30 in the first inlined call. */
	static const uint8_t table[] = { 2, 84, 20, 0xa8, 0x80, 0x80, 0x80, 0x10 };
	const uint64_t call[] = { (25 + 1) << 1, 0 };
	uint64_t items[8] = { [2] = fake_sequence(v8, FAKE_ARRAY, 1, &inner, 8),
			      [6] = outer,
			      [7] = fake_sequence(v8, FAKE_ARRAY, 16, call, 16) };
	uint64_t code = fake_object(v8, FAKE_CODE, 64);
	uint64_t instructions = fake_object(v8, FAKE_INSTRUCTIONS, 32 + FAKE_CODE_BYTES);

	fake_set(v8, instructions, 8, code);
	fake_set(v8, code, 8, fake_sequence(v8, FAKE_ARRAY, 8, items, sizeof(items)));
	fake_set(v8, code, 16, fake_sequence(v8, FAKE_ARRAY, sizeof(table), table, sizeof(table)));
	fake_set(v8, code, 32, instructions);
	fake_set(v8, code, 48, FAKE_SMALL(FAKE_CODE_BYTES) | 12);
	return instructions - 1 + 32;
}
