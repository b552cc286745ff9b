#include "runtime/v8/heap.h"

#include <string.h>

#include "base/utf8.h"

#define MAX_ARRAY_BYTES MIB
#define MAX_TEXT_LENGTH 1024
#define MAX_STRING_DEPTH 32
#define MAX_STRING_PARTS 256
#define PIECE_BYTES (64 * KIB)
#define MAX_PAGED_BYTES (8 * KIB)

/* In the type of a string. */
#define FIRST_OTHER_TYPE 128
#define FORM_MASK 7
#define ONE_BYTE 8
#define UNCACHED 16

enum form {
	FORM_SEQUENTIAL = 0,
	FORM_CONS = 1,
	FORM_EXTERNAL = 2,
	FORM_SLICED = 3,
	FORM_THIN = 5,
};

#define STRING_LENGTH 12
#define STRING_FIRST 16 /* its characters, its first part, or the string that it is part of */
#define STRING_SECOND 24 /* its second part, its offset, or where its characters are */

uint16_t v8_type_of(struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_is_pointer(object) ? v8_field(heap, object, 0) : 0;

	return v8_is_pointer(map)
		       ? (uint16_t)live_reader_uint(&heap->reader, map - 1 + V8_MAP_TYPE, 2)
		       : UINT16_MAX;
}

/* Of items, or of bytes. */
static uint32_t array_length(struct v8_heap *heap, uint64_t array)
{
	uint64_t word = v8_is_pointer(array) ? v8_field(heap, array, V8_ARRAY_LENGTH) : 0;

	/* From 14, some have a plain number. */
	return (uint32_t)word ?: (uint32_t)v8_small_integer(word);
}

uint64_t v8_array_item(struct v8_heap *heap, uint64_t array, uint32_t index)
{
	if (index >= array_length(heap, array))
		return 0;

	uint64_t item = v8_field(heap, array, V8_ARRAY_ITEMS + 8ULL * index);
	return item & 1 ? item & ~2ULL : item;
}

static bool copy(struct v8_heap *heap, uint64_t address, void *out, size_t size)
{
	if (size <= MAX_PAGED_BYTES)
		live_reader_copy(&heap->reader, address, out, size);
	else if (live_reader_fetch(&heap->reader, &(struct remote_span){ address, size }, 1, out) <
		 0)
		heap->reader.failed = true;
	return !heap->reader.failed;
}

uint8_t *v8_array_bytes(struct v8_heap *heap, uint64_t array, size_t *size)
{
	*size = array_length(heap, array);
	if (*size > MAX_ARRAY_BYTES)
		return NULL;

	AUTO(free) uint8_t *bytes = xmalloc(*size + 1);
	return copy(heap, array - 1 + V8_ARRAY_ITEMS, bytes, *size) ? TAKE(bytes) : NULL;
}

struct reading {
	struct v8_heap *heap;
	void (*take)(void *context, const uint16_t *units, size_t count);
	void *context;
	size_t parts_left;
};

static bool read_flat(const struct reading *reading, uint64_t address, size_t count, bool is_narrow)
{
	size_t width = is_narrow ? 1 : 2, most = MIN(count, PIECE_BYTES / width);
	AUTO(free) uint16_t *units = xcalloc(most + 1, sizeof(*units));
	const uint8_t *bytes = (const uint8_t *)units;

	for (size_t done = 0, piece; done < count; done += piece) {
		piece = MIN(count - done, most);
		if (!copy(reading->heap, address + done * width, units, piece * width))
			return false;
		for (size_t i = piece; is_narrow && i-- > 0;)
			units[i] = bytes[i];
		reading->take(reading->context, units, piece);
	}
	return true;
}

uint32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
	return (uint32_t)live_reader_uint(&heap->reader, string - 1 + STRING_LENGTH, 4);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as MAX_STRING_DEPTH
static bool read_range(struct reading *reading, uint64_t string, size_t from, size_t count,
		       int depth)
{
	struct v8_heap *heap = reading->heap;
	uint16_t type = v8_type_of(heap, string);
	size_t width = type & ONE_BYTE ? 1 : 2;

	if (type >= FIRST_OTHER_TYPE || depth == MAX_STRING_DEPTH || !reading->parts_left ||
	    from + count > v8_string_length(heap, string))
		return false;
	reading->parts_left--;
	if ((type & FORM_MASK) == FORM_SEQUENTIAL)
		return read_flat(reading, string - 1 + STRING_FIRST + from * width, count,
				 width == 1);

	uint64_t first = v8_field(heap, string, STRING_FIRST);
	uint64_t second =
		(type & FORM_MASK) == FORM_THIN ? 0 : v8_field(heap, string, STRING_SECOND);
	size_t split = (type & FORM_MASK) == FORM_CONS ? v8_string_length(heap, first) : 0;
	size_t in_first = MIN(count, split - MIN(split, from));

	switch (type & FORM_MASK) {
	case FORM_EXTERNAL:
		return !(type & UNCACHED) &&
		       read_flat(reading, second + from * width, count, width == 1);
	case FORM_THIN:
	case FORM_SLICED:
		return read_range(reading, first, from + (uint32_t)v8_small_integer(second), count,
				  depth + 1);
	case FORM_CONS:
		return (!in_first || read_range(reading, first, from, in_first, depth + 1)) &&
		       (in_first == count || read_range(reading, second, from + in_first - split,
							count - in_first, depth + 1));
	default:
		return false;
	}
}

bool v8_string_read(struct v8_heap *heap, uint64_t string, size_t max_length,
		    void (*take)(void *context, const uint16_t *units, size_t count), void *context)
{
	struct reading reading = { heap, take, context, MAX_STRING_PARTS };

	return v8_type_of(heap, string) < FIRST_OTHER_TYPE &&
	       read_range(&reading, string, 0, MIN(v8_string_length(heap, string), max_length),
			  0) &&
	       !heap->reader.failed;
}

struct text {
	uint16_t units[MAX_TEXT_LENGTH];
	size_t count;
};

static void append(void *context, const uint16_t *units, size_t count)
{
	struct text *text = context;

	memcpy(text->units + text->count, units, count * sizeof(*units));
	text->count += count;
}

char *v8_string_text(struct v8_heap *heap, uint64_t string)
{
	struct text text;

	text.count = 0;
	if (!v8_string_read(heap, string, MAX_TEXT_LENGTH, append, &text))
		return NULL;

	char *utf8 = xmalloc(3 * text.count + sizeof("...")), *end = utf8;
	for (size_t i = 0; i < text.count; i++) {
		uint32_t code = text.units[i];

		if (code >> 10 == 0xd800 >> 10 && i + 1 < text.count &&
		    text.units[i + 1] >> 10 == 0xdc00 >> 10)
			code = 0x10000 + ((code & 0x3ff) << 10 | (text.units[++i] & 0x3ff));
		end += utf8_put(code, end);
	}
	stpcpy(end, v8_string_length(heap, string) > text.count ? "..." : "");
	return utf8;
}

void *v8_keep(struct v8_heap *heap, const void *bytes, size_t size)
{
	void *kept = live_cache_alloc(&heap->cache, size + 1);

	return kept && size ? memcpy(kept, bytes, size) : kept;
}
