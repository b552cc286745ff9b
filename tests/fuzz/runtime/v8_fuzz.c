/*
 * A small heap of V8's with the input as its script, which the input also overwrites.
 * Short run: 3000 inputs
 */
#include "../../unit/runtime/v8/fake_heap.h"
#include "../fuzz.h"

#define MAX_ROUNDS 4

static uint64_t next_object(struct cursor *input, const struct fake_v8 *v8)
{
	return FAKE_BASE + cursor_u16(input) % (v8->used / 8) * 8 + 1;
}

static void overwrite(struct cursor *input, struct fake_v8 *v8)
{
	for (int count = cursor_u8(input) % 8; count > 0; count--) {
		uint64_t place = next_object(input, v8);
		uint8_t form = cursor_u8(input);
		size_t size = form % 5;
		uint64_t value = size ? cursor_uint(input, size) : next_object(input, v8);

		fake_put(v8, place, size && form & 128 ? 4 : 0, &value, size ?: 8);
	}
}

static void use(const struct v8_function *function, int32_t position)
{
	if (!function)
		return;
	FUZZ_CHECK(function->name && function->name[0]);
	fuzz_touch_string(function->script ? function->script->name : NULL);
	v8_function_line(function, position);
}

static void take_sample(struct fake_v8 *v8, struct cursor *input, uint64_t shared, uint64_t pc)
{
	fake_begin_sample(v8);

	struct v8_function *function =
		v8_function_of_note(&v8->functions, (struct v8_note){ shared, 1, 7, 0 });
	const struct v8_code *code = v8_code_at(&v8->codes, pc, 0);

	use(function, cursor_u8(input));
	use(v8_function_at(&v8->functions, next_object(input, v8), 1), 0);
	if (function)
		v8_function_line_in_bytecode(&v8->heap, function, next_object(input, v8), 70);
	v8_positions_of_baseline(&v8->heap, next_object(input, v8), next_object(input, v8),
				 &v8->codes.bytecode_sizes);
	FUZZ_CHECK(!code || (code->start <= pc && pc < code->end));
	for (size_t i = 0; code && i < code->inlining_count; i++)
		use(code->inlinings[i].function, code->inlinings[i].call.position);
	if (code)
		v8_positions_find(code->positions, pc - code->start);
	live_cache_confirm(&v8->heap.cache, &v8->heap.reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	size_t length = MIN(size, 4 * KIB);
	uint64_t text = fake_sequence(v8, FAKE_STRING, length, data, length);
	uint64_t script = fake_script(v8, 7, "shop.js",
				      fake_indirect_string(v8, FAKE_CONS, 2 * length, text, text));
	uint64_t shared = fake_function(v8, script, 1, "total", cursor_u8(&input));
	uint64_t start = fake_code(v8, shared, fake_function(v8, script, 2, "", 0));

	fake_set(v8, fake_object(v8, FAKE_BYTECODE, 96), 24, text);
	memset(v8->codes.bytecode_sizes.by_scale, cursor_u8(&input) % 4,
	       sizeof(v8->codes.bytecode_sizes.by_scale));
	for (int round = 0; round < MAX_ROUNDS && !input.failed; round++) {
		overwrite(&input, v8);
		take_sample(v8, &input, shared, start + cursor_u8(&input));
	}
	return 0;
}
