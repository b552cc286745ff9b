/*
 * A small CoreCLR, whose maps, ReadyToRun tables, images and metadata the input overwrites.
 * Short run: 2000 inputs
 */
#include "../../unit/runtime/dotnet/fake_clr.h"
#include "../fuzz.h"

#define MAX_ROUNDS 3

static void overwrite(struct cursor *input, struct fake_memory *memory)
{
	for (int count = cursor_u8(input) % 8; count > 0; count--) {
		uint64_t place = FAKE_BASE + cursor_u16(input) % memory->used;
		size_t size = cursor_u8(input) % 5;

		if (size)
			fake_put(memory, place, size, cursor_uint(input, size));
		else
			fake_put(memory, place & ~7ULL, 8,
				 FAKE_BASE + cursor_u16(input) % memory->used);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct unwinder *unwinder; /* which is slow to make */
	struct cursor input = cursor_over(data, size);
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(8 + cursor_u8(&input) % 3);
	uint64_t starts[5], stack[2 * ARRAY_SIZE(starts)] = { 0 };

	starts[0] = fake_compile(clr, FAKE_HEAP + 16,
				 fake_method(clr, fake_emitted_module(clr), MACHINE, RESUME));
	starts[1] = fake_compile(clr, FAKE_FREEABLE_HEAP + 16,
				 fake_method(clr, fake_module(clr, false), LINE, PRICE));
	starts[2] =
		fake_compile(clr, FAKE_FREEABLE_HEAP + 64, fake_dynamic_method(clr, "Discount"));
	starts[3] = fake_precompile(clr, FAKE_PRECOMPILED + 16,
				    fake_method(clr, clr->module, ITERATOR, ITERATE));
	starts[4] = fake_precompile(clr, starts[3] + FAKE_CODE_BYTES, 0);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		stack[2 * i + 1] = starts[i] + FAKE_AFTER_CALL;
	clr->unwinder = unwinder;
	for (int round = 0; round < MAX_ROUNDS && !input.failed; round++) {
		overwrite(&input, &clr->memory);

		uint64_t page = FAKE_HEAP + cursor_u8(&input) % 5 * FAKE_PAGE;
		fake_walk(clr, UINT64_MAX, page + (cursor_u8(&input) ^ 23), stack,
			  ARRAY_SIZE(stack));
	}
	unwinder = TAKE(clr->unwinder);

	uint64_t end = 0;
	vector_for_each(range, &clr->frames.codes.by_address) {
		const struct dotnet_code *code = range->code;

		FUZZ_CHECK(range->start >= end && range->end > range->start);
		FUZZ_CHECK(!code->name || code->name[0]);
		end = range->end;
	}
	return 0;
}
