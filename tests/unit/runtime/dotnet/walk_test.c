#include "fake_clr.h"
#include "unit.h"

#define NOW UINT64_MAX
/* The stack of a function that the one at start has called. */
#define CALLED_BY(start) 0, (start) + FAKE_AFTER_CALL

#define walk_at(clr, time_ns, pc, ...)                                 \
	fake_walk(clr, time_ns, pc, (uint64_t[]){ __VA_ARGS__, 0, 0 }, \
		  ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__, 0, 0 })))
#define walk(clr, pc, ...) walk_at(clr, NOW, pc, __VA_ARGS__)

static uint64_t compile(struct fake_clr *clr, uint64_t start, enum fake_method row)
{
	return fake_compile(clr, start, fake_method(clr, clr->module, CART, row));
}

static void names_come_from_metadata(void **state)
{
	static const struct {
		enum fake_type type;
		enum fake_method method;
		const char *name;
	} cases[] = {
		{ CART, SERVE, "Shop.Cart.Serve" },
		{ BASKET, ADD, "Shop.Basket.Add" },
		{ LINE, PRICE, "Shop.Basket.Line.Price" },
		{ MACHINE, RESUME, "Shop.Cart.CheckOut" },
		{ MACHINE, DISPOSE, "Shop.Cart.<CheckOut>d__3.Dispose" },
		{ ITERATOR, ITERATE, "Shop.Cart.IShop.Items" },
		{ GLOBAL, MAIN, "Program.Main" },
		{ CART, ADD, "?" }, /* not its own */
		{ GLOBAL, FAKE_METHODS, "?" },
		{ FAKE_TYPES, MAIN, "?" },
	};

	for (uint16_t version = 8; version <= 10; version++) {
		AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(version);
		uint64_t modules[] = { clr->module, fake_module(clr, false),
				       fake_emitted_module(clr) };
		uint64_t start = FAKE_HEAP + 16;

		for (size_t i = 0; i < ARRAY_SIZE(cases) * ARRAY_SIZE(modules); i++, start += 44) {
			size_t row = i / ARRAY_SIZE(modules);

			fake_compile(clr, start,
				     fake_method(clr, modules[i % ARRAY_SIZE(modules)],
						 cases[row].type, cases[row].method));
			assert_string_equal(walk(clr, start + 7, 0), cases[row].name);
		}
	}
}

static void version_8_keeps_a_generic_types_module_in_a_slot(void **state)
{
	static const struct {
		uint8_t flags, virtual_count, offset;
	} cases[] = { { 0x11, 9, 56 }, { 0x13, 4, 72 }, { 0x17, 9, 88 } };
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(8);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t method = fake_method(clr, 0, BASKET, ADD), type = method + 8;

		fake_put(&clr->memory, type + 8, 1, cases[i].flags);
		fake_put(&clr->memory, type + 12, 2, cases[i].virtual_count);
		fake_put(&clr->memory, type + cases[i].offset, 8, clr->module);
		assert_string_equal(
			walk(clr, fake_compile(clr, FAKE_HEAP + 64 * (i + 1), method), 0),
			"Shop.Basket.Add");
	}
}

static void the_caller_is_found_at_each_instruction(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t total = compile(clr, FAKE_HEAP + 16, TOTAL),
		 serve = compile(clr, FAKE_HEAP + 64, SERVE);
	const char *both = "Shop.Cart.Total < Shop.Cart.Serve";

	assert_string_equal(walk(clr, total, serve + FAKE_AFTER_CALL), both);
	for (uint64_t offset = FAKE_AFTER_CALL; offset < FAKE_AT_RETURN; offset++)
		assert_string_equal(walk(clr, total + offset, CALLED_BY(serve)), both);
	assert_string_equal(walk(clr, total + FAKE_AT_RETURN, serve + FAKE_AFTER_CALL), both);
}

static void a_finally_block_is_no_call_but_recursion_is(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t total = compile(clr, FAKE_HEAP + 16, TOTAL), block = total + FAKE_CODE_BYTES;

	assert_string_equal(walk(clr, block + 7, CALLED_BY(total)), "Shop.Cart.Total");
	assert_string_equal(walk(clr, total + 7, CALLED_BY(block), CALLED_BY(total)),
			    "Shop.Cart.Total < Shop.Cart.Total");
}

static void a_long_method_is_found_by_either_kind_of_map(void **state)
{
	for (int has_pointers = 0; has_pointers < 2; has_pointers++) {
		AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
		uint64_t total = compile(clr, FAKE_HEAP + 40, TOTAL), header;

		memcpy(&header, fake_at(&clr->memory, total - 8), sizeof(header));
		fake_function(clr, header + 48, FAKE_HEAP + 1040);
		if (has_pointers)
			fake_put(&clr->memory, clr->nibbles[0] + 12, 4, 32 + 9 + 2);
		/* It shares the nibble's stretch, but starts later. */
		compile(clr, FAKE_HEAP + 1064, SERVE);
		assert_string_equal(walk(clr, FAKE_HEAP + 1047, 0), "Shop.Cart.Total");
		assert_string_equal(walk(clr, FAKE_HEAP + 500, 0), "?!");
	}
}

static void precompiled_code_is_named_by_its_entry_point(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(9);
	uint64_t total = fake_precompile(clr, FAKE_PRECOMPILED + 16,
					 fake_method(clr, clr->module, CART, TOTAL));
	uint64_t block = fake_precompile(clr, total + FAKE_CODE_BYTES, 0);
	uint64_t stranger = fake_precompile(clr, FAKE_PRECOMPILED + 64, 0);
	uint64_t serve = fake_precompile(clr, FAKE_PRECOMPILED + 96,
					 fake_method(clr, clr->module, CART, SERVE));

	assert_string_equal(walk(clr, block + 7, CALLED_BY(total), CALLED_BY(serve)),
			    "Shop.Cart.Total < Shop.Cart.Serve");
	assert_string_equal(walk(clr, stranger + 7, CALLED_BY(serve)), "? < Shop.Cart.Serve");
}

static void stubs_lead_to_their_caller(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t total = compile(clr, FAKE_HEAP + 16, TOTAL), back = total + FAKE_AFTER_CALL;
	const uint64_t stubs[] = { FAKE_STUBS + 24, FAKE_HEAP + 300, FAKE_FREEABLE_HEAP + 300,
				   FAKE_PRECOMPILED + 200 };

	fake_precompile(clr, FAKE_PRECOMPILED + 16, 0);
	fake_mark_start(clr, FAKE_HEAP + 256, 7);
	fake_mark_start(clr, FAKE_FREEABLE_HEAP + 256, 7);
	for (size_t i = 0; i < ARRAY_SIZE(stubs); i++) {
		assert_string_equal(walk(clr, stubs[i], back), ".NET stub < Shop.Cart.Total");
		assert_string_equal(walk(clr, stubs[i], 3, total + 13, back),
				    ".NET stub < Shop.Cart.Total");
		assert_string_equal(walk(clr, stubs[i], 0, 0, 0, back), ".NET stub!");
	}
	/* A write barrier, but only once a method is seen to call it. */
	assert_int_equal(walk(clr, FAKE_NO_SECTION + 9, back)[0], '?');
	fake_put(&clr->memory, back - 4, 4, FAKE_NO_SECTION - back);
	assert_string_equal(walk(clr, FAKE_NO_SECTION + 9, back), ".NET stub < Shop.Cart.Total");
}

static void a_stub_in_no_section_is_known_by_its_jump(void **state)
{
	/* mov rax, [rip]; dec word [rax]; je; jmp [rip]. And add rsp, 8; jmp rax. */
	static const char counts[] = "\x48\x8b\x05\0\0\0\0\x66\xff\x08\x74\x06\xff\x25\0\0\0\0";
	static const char has_frame[] = "\x48\x83\xc4\x08\xff\xe0";
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t back = compile(clr, FAKE_HEAP + 16, TOTAL) + FAKE_AFTER_CALL;

	memcpy(fake_at(&clr->memory, FAKE_NO_SECTION), counts, sizeof(counts));
	assert_string_equal(walk(clr, FAKE_NO_SECTION, back), ".NET stub < Shop.Cart.Total");
	assert_int_equal(walk(clr, FAKE_NO_SECTION, 0, back)[0], '?');
	memcpy(fake_at(&clr->memory, FAKE_NO_SECTION), has_frame, sizeof(has_frame));
	assert_int_equal(walk(clr, FAKE_NO_SECTION, back)[0], '?');
}

static void a_dynamic_method_is_named_only_between_two_looks(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t method = fake_dynamic_method(clr, "a_rather_long_name_1");
	uint64_t pc = fake_compile(clr, FAKE_FREEABLE_HEAP + 16, method) + 7;
	uint64_t serve = compile(clr, FAKE_HEAP + 16, SERVE);

	assert_string_equal(walk(clr, pc, CALLED_BY(serve)), "? < Shop.Cart.Serve");
	assert_string_equal(walk(clr, pc, CALLED_BY(serve)),
			    "a_rather_long_name_1 < Shop.Cart.Serve");

	uint64_t sample_ns = clock_now_ns();
	fake_text(&clr->memory, method + 16, "a_rather_long_name_2");
	assert_int_equal(walk_at(clr, sample_ns, pc, CALLED_BY(serve))[0], '?');
	assert_string_equal(walk(clr, pc, CALLED_BY(serve)), "? < Shop.Cart.Serve");
	assert_string_equal(walk(clr, pc, CALLED_BY(serve)),
			    "a_rather_long_name_2 < Shop.Cart.Serve");

	/* Code is known to be freed here, so it is not believed once nothing can be checked. */
	clr->memory.failure = -ESRCH;
	assert_string_equal(walk(clr, serve + FAKE_AFTER_CALL, CALLED_BY(pc - 7)),
			    "Shop.Cart.Serve!");
}

static void a_collectible_method_is_named_unless_its_code_was_mapped_anew(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t module = fake_module(clr, false), before_ns = clock_now_ns();
	uint64_t pc =
		fake_compile(clr, FAKE_FREEABLE_HEAP + 16, fake_method(clr, module, CART, TOTAL)) +
		7;

	assert_string_equal(walk_at(clr, before_ns, pc, 0), "Shop.Cart.Total");
	clr->was_remapped = true;
	assert_string_equal(walk_at(clr, before_ns, pc, 0), "?");
	/* Nor is code that stays, if it has come where such code may have been. */
	assert_string_equal(walk_at(clr, before_ns, compile(clr, FAKE_HEAP + 16, SERVE) + 7, 0),
			    "?");

	*(char *)memmem(fake_at(&clr->memory, module), FAKE_IMAGE_BYTES, "Total", 5) = 'M';
	assert_int_equal(walk(clr, pc, 0)[0], '?');
	assert_string_equal(walk(clr, pc, 0), "?");
	assert_string_equal(walk(clr, pc, 0), "Shop.Cart.Motal");
}

static void a_long_name_is_cut(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	char name[400] = "";

	memset(name, 'x', sizeof(name) - 1);
	walk(clr, fake_compile(clr, FAKE_HEAP + 16, fake_dynamic_method(clr, name)), 0);

	const struct dotnet_code *code = clr->frames.codes.by_address.items[0].code;
	assert_string_equal(code->name + 250, "xx...");
}

static void what_a_stall_hid_is_read_later(void **state)
{
	AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
	uint64_t total = compile(clr, FAKE_HEAP + 16, TOTAL);

	clr->memory.failure = -ETIMEDOUT;
	assert_string_equal(walk(clr, total + 7, 0), "?!");
	clr->memory.failure = 0;
	assert_string_equal(walk(clr, total + 7, 0), "Shop.Cart.Total");
}

static void a_name_is_not_lost_to_a_walk_that_has_read_its_fill(void **state)
{
	for (unsigned int left = 0; left < 8; left++) {
		AUTO(fake_clr_free) struct fake_clr *clr = fake_clr_new(10);
		struct dotnet_codes *codes = &clr->frames.codes;
		const struct code_map map = { fake_locate, .context = clr };
		const struct dotnet_code *code;

		/* So that the name takes a page which finding the function does not. */
		clr->memory.used = 2 * FAKE_PAGE;

		uint64_t method = fake_method(clr, clr->module, CART, TOTAL);
		clr->memory.used = 3 * FAKE_PAGE;

		uint64_t pc = fake_compile(clr, FAKE_HEAP + 16, method) + 7;
		codes->vm.reader.page_reads = LIVE_MAX_PAGE_READS - left;
		dotnet_code_at(codes, &map, pc, &code);
		assert_string_equal(walk(clr, pc, 0), "Shop.Cart.Total");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_come_from_metadata),
		cmocka_unit_test(version_8_keeps_a_generic_types_module_in_a_slot),
		cmocka_unit_test(the_caller_is_found_at_each_instruction),
		cmocka_unit_test(a_finally_block_is_no_call_but_recursion_is),
		cmocka_unit_test(a_long_method_is_found_by_either_kind_of_map),
		cmocka_unit_test(precompiled_code_is_named_by_its_entry_point),
		cmocka_unit_test(stubs_lead_to_their_caller),
		cmocka_unit_test(a_stub_in_no_section_is_known_by_its_jump),
		cmocka_unit_test(a_dynamic_method_is_named_only_between_two_looks),
		cmocka_unit_test(a_collectible_method_is_named_unless_its_code_was_mapped_anew),
		cmocka_unit_test(a_long_name_is_cut),
		cmocka_unit_test(what_a_stall_hid_is_read_later),
		cmocka_unit_test(a_name_is_not_lost_to_a_walk_that_has_read_its_fill),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
