#include "runtime/hotspot/vm.h"

#include "base/clock.h"
#include "fake_jvm.h"
#include "runtime/hotspot/state.h"
#include "unit.h"

static struct fake_jvm *jvm;
static struct hotspot_vm *vm;
static int major;

static int set_up(void **state)
{
	jvm = fake_jvm_new(major);
	return fake_jvm_open(jvm, &vm);
}

static int tear_down(void **state)
{
	hotspot_vm_free(TAKE(vm));
	free(TAKE(jvm));
	return 0;
}

/* Unconfirmed, as "inner:line outer:line ". */
static const char *look_up(uint64_t pc, bool is_return_address)
{
	static char text[256];
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	const struct hotspot_code *code = hotspot_code_at(vm, pc);
	size_t count = code ? hotspot_code_scopes(vm, code, pc, is_return_address, scopes) : 0;

	text[0] = '\0';
	for (size_t i = 0; i < count; i++) {
		assert_non_null(scopes[i].method);
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s:%u ",
			 scopes[i].method->name,
			 hotspot_method_line(scopes[i].method, scopes[i].bci));
	}
	return text;
}

/* The start of a sample that is later than all that has been read. */
static void begin_now(void)
{
	uint64_t before_ns = clock_now_ns();

	while (clock_now_ns() == before_ns)
		continue;
	hotspot_vm_begin(vm, clock_now_ns());
}

#define PUT "java.util.HashMap.put:612 "
#define HASH_IN_PUT "java.util.HashMap.hash:600 java.util.HashMap.put:613 "

static void a_pc_leads_to_its_blob(void **state)
{
	const struct hotspot_code *code = hotspot_code_at(vm, FAKE_CODE + 255);

	assert_int_equal(hotspot_vm_facts(vm)->major, major);
	assert_string_equal(hotspot_vm_facts(vm)->version, "1.2.3+4");
	assert_non_null(code);
	assert_int_equal(code->kind, HOTSPOT_COMPILED);
	assert_int_equal(code->start, FAKE_CODE);
	assert_int_equal(code->frame_bytes, 48);
	assert_int_equal(code->frame_complete, FAKE_CODE + 12);
	assert_int_equal(code->deopt_handler, FAKE_CODE + 240);
	assert_string_equal(code->method->file, "HashMap.java");
	assert_null(hotspot_code_at(vm, FAKE_CODE - 1));
	assert_null(hotspot_code_at(vm, FAKE_CODE + 256));
	assert_null(hotspot_code_at(vm, FAKE_HEAP + 4000));
}

static void a_return_address_must_match_exactly(void **state)
{
	assert_string_equal(look_up(FAKE_PLAIN_CALL, true), PUT);
	assert_string_equal(look_up(FAKE_INLINED_CALL, true), HASH_IN_PUT);
	assert_string_equal(look_up(FAKE_INLINED_CALL - 1, true), "");
}

static void a_leaf_goes_by_the_next_record(void **state)
{
	assert_string_equal(look_up(FAKE_PLAIN_CALL - 1, false), PUT);
	assert_string_equal(look_up(FAKE_PLAIN_CALL, false), HASH_IN_PUT);
	assert_string_equal(look_up(FAKE_INLINED_CALL, false), PUT);
}

static void a_call_without_a_record_has_what_its_neighbours_share(void **state)
{
	const struct hotspot_code *code = hotspot_code_at(vm, FAKE_CODE);
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];

	assert_int_equal(hotspot_code_record_after(vm, code, FAKE_PLAIN_CALL), FAKE_INLINED_CALL);
	assert_int_equal(hotspot_code_scopes_around(vm, code, FAKE_INLINED_CALL - 8, true, scopes),
			 1);
	assert_ptr_equal(scopes[0].method, code->method);
}

static void a_record_without_variables_is_exact(void **state)
{
	const struct hotspot_code *code = hotspot_code_at(vm, FAKE_CODE);
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];

	fake_set(jvm, jvm->scope_data + 10, 1, fake_pick(jvm, 0, 1));
	assert_int_equal(hotspot_code_scopes_around(vm, code, FAKE_INLINED_CALL - 8, true, scopes),
			 2);
}

static void a_scope_that_is_its_own_caller_gives_nothing(void **state)
{
	fake_set(jvm, jvm->scope_data + 7, 1, fake_pick(jvm, 7, 8));
	assert_string_equal(look_up(FAKE_INLINED_CALL, true), "");
}

static void stubs_have_their_own_names(void **state)
{
	const struct hotspot_code *code = hotspot_code_at(vm, FAKE_CALL_STUB);

	assert_string_equal(hotspot_code_name_at(vm, code, FAKE_CALL_STUB + 63), "call_stub");
	assert_string_equal(hotspot_code_name_at(vm, code, FAKE_CALL_STUB + 64),
			    "StubRoutines (1)");
}

static uint64_t reopen_with_counter(void)
{
	uint64_t counter = fake_count_unloads(jvm);

	hotspot_vm_free(TAKE(vm));
	assert_int_equal(fake_jvm_open(jvm, &vm), 0);
	return counter;
}

static void names_are_the_same_in_every_run(void **state)
{
	static const char *const cases[][2] = {
		{ "a/Main$$Lambda$14+0x0000000800c01000", "a.Main$$Lambda.run" },
		{ "a/Main$$Lambda+0x00007f2c1400a1f8", "a.Main$$Lambda.run" },
		{ "a/Main$$Lambda$3", "a.Main$$Lambda.run" },
		{ "LambdaForm$MH+0x800000010", "LambdaForm$MH.run" },
		{ "a/Main$1", "a.Main$1.run" },
		{ "a\nb", "a?b.run" },
		{ "\xed\xa0\xb5\xed\xb0\x80", "\U0001D400.run" },
	};

	reopen_with_counter();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t method = fake_method(jvm, jvm->klass, "run");

		fake_name_class(jvm, cases[i][0]);
		begin_now();
		assert_string_equal(hotspot_method_at(vm, method)->name, cases[i][1]);
	}
}

static void other_memory_is_no_method(void **state)
{
	for (uint64_t address = FAKE_BASE - 8; address <= FAKE_BASE + FAKE_BYTES; address += 4) {
		if (address != jvm->put && address != jvm->hash)
			assert_null(hotspot_method_at(vm, address));
	}
}

static void a_warm_sample_costs_one_read_and_its_batch_no_more(void **state)
{
	uint64_t sample_ns;

	look_up(FAKE_INLINED_CALL, true);
	jvm->reads = 0;
	sample_ns = clock_now_ns();
	for (int i = 0; i < 3; i++) {
		hotspot_vm_begin(vm, sample_ns);
		assert_string_equal(look_up(FAKE_PLAIN_CALL, true), PUT);
		assert_non_null(hotspot_method_at(vm, jvm->hash));
		assert_true(hotspot_vm_confirm(vm));
	}
	assert_int_equal(jvm->reads, 1);
}

static void replaced_code_never_gets_the_old_name(void **state)
{
	reopen_with_counter();
	assert_string_equal(look_up(FAKE_PLAIN_CALL, true), PUT);
	jvm->put = fake_method(jvm, jvm->klass, "get");
	fake_nmethod(jvm);
	fake_set(jvm, jvm->compile_id, 4, 2);
	begin_now();
	look_up(FAKE_PLAIN_CALL, true);
	assert_false(hotspot_vm_confirm(vm));
	assert_string_not_equal(look_up(FAKE_PLAIN_CALL, true), PUT);

	begin_now();
	assert_string_equal(look_up(FAKE_PLAIN_CALL, true), "java.util.HashMap.get:612 ");
	assert_true(hotspot_vm_confirm(vm));
}

/* Returns the time of the sample. */
static uint64_t foresee_plain_call(void)
{
	begin_now();

	uint64_t sample_ns = clock_now_ns();
	hotspot_code_foresee(vm, &(uint64_t){ FAKE_PLAIN_CALL }, 1, sample_ns);
	hotspot_vm_check_foreseen(vm);
	return sample_ns;
}

static void foreseen_code_costs_its_sample_no_read(void **state)
{
	look_up(FAKE_PLAIN_CALL, true);
	hotspot_vm_begin(vm, foresee_plain_call());
	jvm->reads = 0;
	assert_string_equal(look_up(FAKE_PLAIN_CALL, true), PUT);
	assert_true(hotspot_vm_confirm(vm));
	assert_int_equal(jvm->reads, 0);
}

static void foreseen_code_that_was_replaced_loses_its_name(void **state)
{
	look_up(FAKE_PLAIN_CALL, true);
	jvm->put = fake_method(jvm, jvm->klass, "get");
	fake_nmethod(jvm);
	fake_set(jvm, jvm->compile_id, 4, 2);
	hotspot_vm_begin(vm, foresee_plain_call());
	assert_string_not_equal(look_up(FAKE_PLAIN_CALL, true), PUT);
}

static void freed_code_has_no_name(void **state)
{
	look_up(FAKE_PLAIN_CALL, true);
	fake_set(jvm, FAKE_BLOCK + fake_pick(jvm, 8, 4), 1, 0);
	begin_now();
	look_up(FAKE_PLAIN_CALL, true);
	assert_false(hotspot_vm_confirm(vm));
	begin_now();
	assert_null(hotspot_code_at(vm, FAKE_PLAIN_CALL));
}

static void a_class_in_an_unloaded_ones_place_is_noticed(void **state)
{
	assert_non_null(hotspot_method_at(vm, jvm->put));
	fake_name_class(jvm, "Other");
	begin_now();
	hotspot_method_at(vm, jvm->put);
	assert_false(hotspot_vm_confirm(vm));
	/* Without a count of unloadings, nothing tells since when the new one has lain there. */
	begin_now();
	assert_null(hotspot_method_at(vm, jvm->put));
	begin_now();
	assert_string_equal(hotspot_method_at(vm, jvm->put)->name, "Other.put");
}

static void an_unloading_has_cached_methods_checked(void **state)
{
	uint64_t counter = reopen_with_counter();

	assert_non_null(hotspot_method_at(vm, jvm->put));
	fake_name_class(jvm, "Other");
	fake_set(jvm, counter, 8, 1);
	begin_now();
	hotspot_method_at(vm, jvm->hash); /* A new method has the counter read. */
	hotspot_method_at(vm, jvm->put);
	assert_false(hotspot_vm_confirm(vm));
}

static void what_is_first_read_after_an_unloading_names_no_earlier_sample(void **state)
{
	uint64_t counter = reopen_with_counter(), sample_ns = clock_now_ns() - 1;

	fake_set(jvm, counter, 8, 1);
	hotspot_vm_begin(vm, sample_ns);
	assert_null(hotspot_method_at(vm, jvm->hash));
	assert_null(hotspot_code_at(vm, FAKE_PLAIN_CALL));
	begin_now();
	assert_string_equal(look_up(FAKE_INLINED_CALL, true), HASH_IN_PUT);
}

/* Each row has the count as it is polled: before the sample, and then twice after it. */
static void only_a_later_search_for_unused_code_puts_new_code_in_doubt(void **state)
{
	static const struct {
		const char *name;
		bool is_sweeper;
		uint64_t counts[3];
		bool is_named;
	} cases[] = {
		{ "a marking begins", false, { 4, 5, 5 }, true },
		{ "one that had begun ends", false, { 5, 6, 6 }, true },
		{ "and the next begins", false, { 5, 6, 7 }, true },
		{ "one begins and ends", false, { 4, 5, 6 }, false },
		{ "one passes unseen", false, { 4, 4, 6 }, false },
		{ "the next ends too", false, { 5, 5, 8 }, false },
		{ "a sweep begins", true, { 3, 4, 4 }, true },
		{ "and then another", true, { 3, 4, 5 }, true },
		{ "and a third, which frees", true, { 3, 4, 6 }, false },
	};
	uint64_t counter = FAKE_WORDS(jvm, 0);

	fake_count_unloads(jvm);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct hotspot_exports exports = { fake_find_export, .context = jvm };

		*(cases[i].is_sweeper ? &exports.sweeps : &exports.marking_epoch) = counter;
		fake_set(jvm, counter, 8, cases[i].counts[0]);
		hotspot_vm_free(TAKE(vm));
		assert_int_equal(hotspot_vm_open_memory(&jvm->memory, exports, &vm), 0);

		uint64_t sample_ns = clock_now_ns();
		for (size_t poll = 1; poll < ARRAY_SIZE(cases[i].counts); poll++) {
			fake_set(jvm, counter, 8, cases[i].counts[poll]);
			begin_now();
			hotspot_unloads_poll(vm);
		}
		hotspot_vm_begin(vm, sample_ns);
		if ((hotspot_code_at(vm, FAKE_PLAIN_CALL) != NULL) != cases[i].is_named)
			fail_msg("%s", cases[i].name);
	}
}

static void a_pc_beside_the_instructions_takes_no_memory(void **state)
{
	size_t before = hotspot_vm_memory_bytes(vm);

	assert_null(hotspot_code_at(vm, FAKE_CODE - 1));
	assert_int_equal(hotspot_vm_memory_bytes(vm), before);
}

static void names_outlive_the_jvm(void **state)
{
	reopen_with_counter();
	look_up(FAKE_INLINED_CALL, true);
	jvm->error = -ESRCH;
	begin_now();
	assert_string_equal(look_up(FAKE_PLAIN_CALL, true), PUT);
	assert_true(hotspot_vm_confirm(vm));
	assert_true(hotspot_vm_has_ended(vm));

	size_t page_bytes = live_reader_memory_bytes(&vm->reader);
	assert_int_equal(hotspot_vm_evict(vm), page_bytes);
	assert_string_equal(look_up(FAKE_INLINED_CALL, true), HASH_IN_PUT);
}

static void what_is_evicted_is_read_again(void **state)
{
	look_up(FAKE_INLINED_CALL, true);
	assert_true(hotspot_vm_evict(vm) > 0);
	assert_string_equal(look_up(FAKE_INLINED_CALL, true), HASH_IN_PUT);
}

static void only_a_cache_that_keeps_growing_expires(void **state)
{
	look_up(FAKE_INLINED_CALL, true);

	size_t working_bytes = vm->cache.bytes;
	for (int i = 0; i < 3; i++)
		hotspot_vm_expire(vm);
	assert_int_equal(vm->cache.bytes, working_bytes);

	assert_non_null(live_cache_alloc(&vm->cache, working_bytes));
	hotspot_vm_expire(vm);
	assert_int_equal(vm->cache.bytes, 0);
	assert_string_equal(look_up(FAKE_INLINED_CALL, true), HASH_IN_PUT);
}

static bool note_start(void *context, const struct hotspot_code *code)
{
	uint64_t **next = context;

	*(*next)++ = code->start;
	return true;
}

static void every_blob_is_visited(void **state)
{
	uint64_t starts[32] = { 0 }, *next = starts;

	assert_int_equal(hotspot_code_for_each(vm, note_start, &next), 0);
	assert_memory_equal(starts, ((uint64_t[]){ FAKE_CALL_STUB, FAKE_CODE, 0 }), 24);
}

static void a_starting_jvm_is_told_from_an_unknown_one(void **state)
{
	struct hotspot_vm *other;

	fake_set(jvm, jvm->call_stub_variable, 8, 0);
	assert_int_equal(fake_jvm_open(jvm, &other), -EAGAIN);
	fake_set(jvm, jvm->major_variable, 4, 99); /* its layout decides, and not its version */
	assert_int_equal(fake_jvm_open(jvm, &other), -EAGAIN);
	fake_set(jvm, jvm->exports, 8, 0);
	assert_int_equal(fake_jvm_open(jvm, &other), -EAGAIN);
	jvm->error = -ESRCH;
	assert_int_equal(fake_jvm_open(jvm, &other), -ESRCH);
	jvm->exports = 0;
	assert_int_equal(fake_jvm_open(jvm, &other), -ENOTSUP);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_pc_leads_to_its_blob),
		TEST(a_return_address_must_match_exactly),
		TEST(a_leaf_goes_by_the_next_record),
		TEST(a_call_without_a_record_has_what_its_neighbours_share),
		TEST(a_record_without_variables_is_exact),
		TEST(a_scope_that_is_its_own_caller_gives_nothing),
		TEST(stubs_have_their_own_names),
		TEST(names_are_the_same_in_every_run),
		TEST(other_memory_is_no_method),
		TEST(a_warm_sample_costs_one_read_and_its_batch_no_more),
		TEST(replaced_code_never_gets_the_old_name),
		TEST(foreseen_code_costs_its_sample_no_read),
		TEST(foreseen_code_that_was_replaced_loses_its_name),
		TEST(freed_code_has_no_name),
		TEST(a_class_in_an_unloaded_ones_place_is_noticed),
		TEST(an_unloading_has_cached_methods_checked),
		TEST(what_is_first_read_after_an_unloading_names_no_earlier_sample),
		TEST(only_a_later_search_for_unused_code_puts_new_code_in_doubt),
		TEST(a_pc_beside_the_instructions_takes_no_memory),
		TEST(names_outlive_the_jvm),
		TEST(what_is_evicted_is_read_again),
		TEST(only_a_cache_that_keeps_growing_expires),
		TEST(every_blob_is_visited),
		TEST(a_starting_jvm_is_told_from_an_unknown_one),
	};

	major = 17;
	int failures = cmocka_run_group_tests_name("JDK 17", tests, NULL, NULL);
	major = 25;
	return failures + cmocka_run_group_tests_name("JDK 25", tests, NULL, NULL);
}
