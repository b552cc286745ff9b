#include "base/clock.h"
#include "runtime/v8/fake_heap.h"
#include "unit.h"

static const char source[] = "class Cart {\n  total() {\n\n   next()\n  }\n}\n[].map(() => 1)";
#define TOTAL_START 20
#define ARROW_START 49

static void assert_text(struct fake_v8 *v8, uint64_t string, const char *want)
{
	fake_begin_sample(v8);
	v8->heap.reader.failed = false;

	AUTO(free) char *text = v8_string_text(&v8->heap, string);
	assert_string_equal(text ?: "(none)", want);
}

static void reads_each_form_of_string(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t plain = fake_string(v8, "caf\xe9");
	uint64_t wide = fake_sequence(v8, FAKE_WIDE_STRING, 3, u"合𠮷", 6);
	uint64_t both = fake_indirect_string(v8, FAKE_CONS, 7, plain, wide);
	uint64_t loop = fake_indirect_string(v8, FAKE_THIN, 4, 0, 0);

	fake_set(v8, loop, 16, loop);
	assert_text(v8, plain, "café");
	assert_text(v8, wide, "合𠮷");
	assert_text(v8, both, "café合𠮷");
	assert_text(v8, fake_indirect_string(v8, FAKE_SLICED, 2, both, FAKE_SMALL(3)), "é合");
	assert_text(v8, fake_indirect_string(v8, FAKE_THIN, 4, plain, 0), "café");
	assert_text(v8, fake_indirect_string(v8, FAKE_EXTERNAL, 3, 0, plain - 1 + 16), "caf");
	assert_text(v8, fake_indirect_string(v8, FAKE_SLICED, 2, plain, FAKE_SMALL(3)), "(none)");
	assert_text(v8, loop, "(none)");
}

static const char *name_of(struct fake_v8 *v8, struct v8_note note)
{
	fake_begin_sample(v8);

	const struct v8_function *function = v8_function_of_note(&v8->functions, note);
	return function ? function->name : "(none)";
}

static void believes_only_the_function_that_was_noted(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t script = fake_script(v8, 7, "shop.js", fake_string(v8, source));
	uint64_t total = fake_function(v8, script, 1, "total", TOTAL_START);
	uint64_t arrow = fake_function(v8, script, 2, "", ARROW_START);

	/* Another function, or one of another script, has been moved to its place. */
	assert_string_equal(name_of(v8, (struct v8_note){ arrow, 1, 7, 0 }), "(none)");
	assert_string_equal(name_of(v8, (struct v8_note){ total, 1, 8, 0 }), "(none)");

	assert_string_equal(name_of(v8, (struct v8_note){ total, 1, 7, 0 }), "Cart.total");
	assert_string_equal(name_of(v8, (struct v8_note){ arrow, 2, 7, 0 }), "<anonymous:7>");

	/* What is known stays so when it moves, but not for a worker, which has its own numbers. */
	assert_string_equal(name_of(v8, (struct v8_note){ arrow, 1, 7, 0 }), "Cart.total");
	assert_string_equal(name_of(v8, (struct v8_note){ arrow, 1, 7, 2 }), "(none)");
}

static void tells_apart_two_isolates_of_one_thread(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t shop = fake_script(v8, 7, "shop.js", fake_string(v8, source));
	uint64_t plugin = fake_script(v8, 7, "plugin.js", fake_string(v8, "function run() {}"));
	uint64_t total = fake_function(v8, shop, 1, "total", TOTAL_START);
	uint64_t run = fake_function(v8, plugin, 1, "run", 0);
	uint64_t stop = fake_function(v8, plugin, 2, "stop", 0);

	for (int turn = 0; turn < 2; turn++) {
		assert_string_equal(name_of(v8, (struct v8_note){ total, 1, 7, 0 }), "Cart.total");
		assert_string_equal(name_of(v8, (struct v8_note){ run, 1, 7, 0 }), "run");
	}

	const struct v8_function *first = v8_function_at(&v8->functions, total, 0);
	assert_string_equal(v8_function_at(&v8->functions, run, 0)->name, "run");
	assert_ptr_equal(v8_function_at(&v8->functions, total, 0), first);

	uint64_t moved = fake_function(v8, shop, 1, "total", TOTAL_START);
	fake_begin_sample(v8);
	assert_ptr_equal(v8_function_at(&v8->functions, moved, 0), first);
	assert_string_equal(v8_function_at(&v8->functions, stop, 0)->script->name, "plugin.js");
	assert_string_equal(v8_function_at(&v8->functions, total, 0)->script->name, "shop.js");

	/* At an address where neither was seen, and that cannot be read, it could be either. */
	fake_set(v8, moved, 0, 0);
	assert_string_equal(name_of(v8, (struct v8_note){ moved, 1, 7, 0 }), "(none)");
}

static int time_out(struct remote_memory *memory, const struct remote_span *spans, size_t count,
		    void *out)
{
	return -ETIMEDOUT;
}

static void what_could_not_be_read_is_read_later(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t script = fake_script(v8, 7, "shop.js", fake_string(v8, source));
	uint64_t next = fake_function(v8, script, 2, "next", 0);
	uint64_t start = fake_code(v8, fake_function(v8, script, 1, "total", TOTAL_START), next);

	v8->memory.read = time_out;
	fake_begin_sample(v8);
	assert_null(v8_code_at(&v8->codes, start, 0));
	assert_false(v8_codes_has_none_at(&v8->codes, start));

	/* An object that is being moved has no map. */
	v8->memory.read = fake_read;
	fake_set(v8, next, 0, 0);
	fake_begin_sample(v8);
	assert_null(v8_code_at(&v8->codes, start, 0)->inlinings[0].function);

	fake_set(v8, next, 0, next - 16);
	fake_begin_sample(v8);
	v8->heap.cache.now_ns += 2 * NS_PER_S;
	assert_string_equal(v8_code_at(&v8->codes, start, 0)->inlinings[0].function->name, "next");
}

static void a_second_reading_never_loses_a_function_and_is_not_tried_for_ever(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t script = fake_script(v8, 7, "shop.js", fake_string(v8, source));
	uint64_t total = fake_function(v8, script, 1, "total", TOTAL_START);
	uint64_t next = fake_function(v8, script, 2, "next", 0);
	uint64_t start = fake_code(v8, total, next);
	size_t readings = 0;

	fake_set(v8, next, 0, 0);
	fake_begin_sample(v8);

	const struct v8_code *code = v8_code_at(&v8->codes, start, 0);
	fake_set(v8, total, 0, 0);
	for (uint64_t second = 1; second < 1000; second++) {
		uint64_t reread_ns = code->reread_ns;

		fake_begin_sample(v8);
		v8->heap.cache.now_ns += second * NS_PER_S;
		code = v8_code_at(&v8->codes, start, 0);
		assert_non_null(code->function);
		readings += code->reread_ns != reread_ns;
	}
	assert_in_range(readings, 2, 12);
}

static void a_second_reading_does_not_vouch_for_other_code(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t script = fake_script(v8, 7, "shop.js", fake_string(v8, source));
	uint64_t next = fake_function(v8, script, 2, "next", 0);
	uint64_t total = fake_function(v8, script, 1, "total", TOTAL_START);
	uint64_t start = fake_code(v8, total, next);
	uint64_t instructions = start - 32 + 1;
	uint64_t other = v8_field(&v8->heap, fake_code(v8, next, total) - 32 + 1, 8);

	fake_set(v8, next, 0, 0);
	fake_begin_sample(v8);

	const struct v8_code *code = v8_code_at(&v8->codes, start, 0);
	fake_set(v8, next, 0, next - 16);
	fake_set(v8, instructions, 8, other);
	fake_set(v8, other, 32, instructions);
	fake_begin_sample(v8);
	v8->heap.cache.now_ns += 2 * NS_PER_S;
	assert_ptr_equal(v8_code_at(&v8->codes, start, 0), code);
}

static void reads_on_after_its_pages_are_evicted(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t text = fake_string(v8, "text");

	assert_int_equal(live_reader_evict(&v8->heap.reader), 0);
	for (int turn = 0; turn < 2; turn++) {
		assert_text(v8, text, "text");
		assert_true(live_reader_evict(&v8->heap.reader) > 200 * KIB);
	}
}

static void finds_inlined_calls_until_the_code_is_replaced(void **state)
{
	AUTO(fake_v8_free) struct fake_v8 *v8 = fake_v8_new();
	uint64_t script = fake_script(v8, 7, "shop.js", fake_string(v8, source));
	uint64_t start = fake_code(v8, fake_function(v8, script, 1, "total", TOTAL_START),
				   fake_function(v8, script, 2, "next", 0));

	fake_begin_sample(v8);

	const struct v8_code *code = v8_code_at(&v8->codes, start + 12, 0);
	assert_non_null(code);
	assert_string_equal(code->function->name, "Cart.total");
	assert_int_equal(v8_positions_find(code->positions, 9)->inlining, -1);
	assert_int_equal(v8_positions_find(code->positions, 10)->inlining, 0);
	assert_string_equal(code->inlinings[0].function->name, "next");
	assert_int_equal(v8_function_line(code->inlinings[0].function,
					  v8_positions_find(code->positions, 12)->position),
			 4);
	assert_int_equal(v8_function_line(code->function, code->inlinings[0].call.position), 3);
	assert_null(v8_code_at(&v8->codes, start + FAKE_CODE_BYTES, 0));
	assert_true(live_cache_confirm(&v8->heap.cache, &v8->heap.reader));

	fake_set(v8, start - 32 + 1, 8, script);
	fake_begin_sample(v8);
	v8_codes_foresee(&v8->codes, start, UINT64_MAX);
	assert_false(live_cache_confirm(&v8->heap.cache, &v8->heap.reader));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_each_form_of_string),
		cmocka_unit_test(believes_only_the_function_that_was_noted),
		cmocka_unit_test(tells_apart_two_isolates_of_one_thread),
		cmocka_unit_test(what_could_not_be_read_is_read_later),
		cmocka_unit_test(a_second_reading_never_loses_a_function_and_is_not_tried_for_ever),
		cmocka_unit_test(a_second_reading_does_not_vouch_for_other_code),
		cmocka_unit_test(reads_on_after_its_pages_are_evicted),
		cmocka_unit_test(finds_inlined_calls_until_the_code_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
