#include "runtime/v8/positions.h"

#define FIRST_WITH_BREAKABLE 1400
#define LAST_PREFIX 1 /* Wide and ExtraWide, which scale the operands of the next bytecode */

struct position_list {
	struct v8_position *items; /* as in VECTOR() */
	size_t count, capacity;
};

static int64_t take_signed(struct cursor *bytes)
{
	uint64_t bits = cursor_uleb(bytes);

	return (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
}

struct v8_position v8_position_unpack(uint64_t packed)
{
	bool is_external = packed & 1;

	return (struct v8_position){ .position = is_external
							 ? -1
							 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     .inlining = (int32_t)(packed >> 31 & 0xffff) - 1 };
}

/* Each entry has the differences from the one before. The first also says what sort it is. */
static struct position_list decode(struct v8_heap *heap, uint64_t table, bool wants_lines)
{
	struct position_list list = { 0 };
	size_t size;
	AUTO(free) uint8_t *copy = v8_array_bytes(heap, table, &size);
	uint64_t offset = 0, packed = 0; /* offset is one more, since the entry is at -1 */

	for (struct cursor bytes = cursor_over(copy, copy ? size : 0); bytes.left;) {
		if (heap->layout.version >= FIRST_WITH_BREAKABLE) {
			offset += cursor_uleb(&bytes) >> 2;
		} else {
			int64_t step = take_signed(&bytes);

			offset += (uint64_t)(step < 0 ? ~step : step);
		}
		packed += (uint64_t)take_signed(&bytes);

		struct v8_position entry = v8_position_unpack(packed);
		entry.offset = (uint32_t)MIN(offset - !!offset, UINT32_MAX);
		if (!bytes.failed && (wants_lines || !list.count ||
				      list.items[list.count - 1].inlining != entry.inlining))
			vector_push(&list, entry);
	}
	return list;
}

static struct v8_positions keep(struct v8_heap *heap, struct position_list list)
{
	const struct v8_position *items = v8_keep(heap, list.items, list.count * sizeof(*items));

	free(list.items);
	return (struct v8_positions){ items, items ? list.count : 0 };
}

struct v8_positions v8_positions_of_table(struct v8_heap *heap, uint64_t table, bool wants_lines)
{
	return keep(heap, decode(heap, table, wants_lines));
}

static struct position_list decode_bytecode(struct v8_heap *heap, uint64_t bytecode)
{
	return decode(heap, v8_field(heap, bytecode, heap->layout.bytecode_positions), true);
}

struct v8_positions v8_positions_of_bytecode(struct v8_heap *heap, uint64_t bytecode)
{
	return keep(heap, decode_bytecode(heap, bytecode));
}

void v8_bytecode_sizes_read(struct v8_bytecode_sizes *sizes, struct binary *engine)
{
	struct cursor table =
		binary_constant(engine, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
				sizeof(sizes->by_scale) / 2, sizeof(sizes->by_scale));
	size_t count = table.left / ARRAY_SIZE(sizes->by_scale);

	sizes->is_known = count > 0;
	for (size_t i = 0; count && i < ARRAY_SIZE(sizes->by_scale); i++)
		memcpy(sizes->by_scale[i], table.pos + i * count, count);
}

static uint64_t bytecode_size(struct v8_heap *heap, uint64_t address,
			      const struct v8_bytecode_sizes *sizes)
{
	uint64_t first = live_reader_uint(&heap->reader, address, 1);

	if (first > LAST_PREFIX)
		return sizes->by_scale[0][first];
	return 1 + sizes->by_scale[first + 1][live_reader_uint(&heap->reader, address + 1, 1)];
}

struct v8_positions v8_positions_of_baseline(struct v8_heap *heap, uint64_t table,
					     uint64_t bytecode,
					     const struct v8_bytecode_sizes *sizes)
{
	size_t size;
	AUTO(free) uint8_t *copy = v8_array_bytes(heap, table, &size);
	struct cursor lengths = cursor_over(copy, copy ? size : 0);
	struct position_list list = decode_bytecode(heap, bytecode);
	uint64_t start = bytecode - 1 + heap->layout.bytecode_start;
	uint64_t offset = 0, code_offset = cursor_uleb(&lengths); /* past the prologue */

	vector_for_each(entry, &list) {
		for (; offset < entry->offset && lengths.left; code_offset += cursor_uleb(&lengths))
			offset += bytecode_size(heap, start + offset, sizes);
		entry->offset = (uint32_t)MIN(code_offset, UINT32_MAX);
	}
	if (heap->reader.failed || !copy)
		list.count = 0;
	return keep(heap, list);
}

const struct v8_position *v8_positions_find(struct v8_positions positions, uint64_t offset)
{
	size_t low = 0, high = offset <= UINT32_MAX ? positions.count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (positions.items[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &positions.items[low - 1] : NULL;
}
