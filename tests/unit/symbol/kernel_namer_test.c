#include "symbol/kernel_namer.h"

#include "base/clock.h"
#include "scratch.h"

/* No real kernel has code here, so the BPF programs of this machine stay out of the way. */
#define TEXT 0x1000000
#define MODULE 0x2000000
#define JIT 0x3000000

#define CORE_SYMBOLS "1000000 T first\n1000100 T second\n1000200 T _etext\n"
#define DISK_SYMBOLS "2000000 t disk_read\t[disk]\n2004000 t disk_write\t[disk]\n"
#define DISK "disk 32768 0 - Live 0x2000000\n"
#define NET_SYMBOLS "2000000 t net_send\t[net]\n"
#define NET "net 32768 1 vlan, Live 0x2000000 (OE)\n"

static struct profile *profile;
static struct kernel_namer *namer;

static void show(const char *symbols, const char *modules)
{
	scratch_write("kallsyms", symbols);
	scratch_write("modules", modules);
}

static void start(const char *symbols, const char *modules)
{
	show(symbols, modules);
	profile = profile_new(MIB);
	namer = kernel_namer_new(profile, "./kallsyms");
}

static int finish(void **state)
{
	kernel_namer_free(namer);
	profile_free(profile);
	return scratch_leave(state);
}

static const char *name_then(uint64_t address, uint64_t time_ns)
{
	struct kernel_stack kernel = { .time_ns = time_ns, .chain = { &address, 1, .cut = false } };
	struct frame_ids stack = { 0 };
	bool named = kernel_namer_append(namer, &kernel, &stack);
	struct frame frame = profile_frame(profile, stack.items[0]);

	assert_int_equal(named, !frame.unnamed);
	vector_done(&stack);
	return frame.name;
}

static const char *name_now(uint64_t address)
{
	return name_then(address, clock_now_ns());
}

static void announce(uint64_t address, uint64_t size, const char *name, bool removed)
{
	kernel_namer_apply(namer,
			   &(struct event){ .type = EVENT_KERNEL_SYMBOL,
					    .time_ns = clock_now_ns(),
					    .kernel_symbol = { address, size, removed, name } });
}

static void a_return_address_belongs_to_its_call(void **state)
{
	const uint64_t addresses[] = { TEXT + 0x100, TEXT + 0x100 };
	struct kernel_stack kernel = { .chain = { addresses, 2, .cut = false } };
	struct frame_ids stack = { 0 };

	start(CORE_SYMBOLS, "");
	for (size_t round = 0; round < 2; round++) {
		assert_true(kernel_namer_append(namer, &kernel, &stack));
		assert_string_equal(profile_frame(profile, stack.items[2 * round]).name, "first");
		assert_string_equal(profile_frame(profile, stack.items[2 * round + 1]).name,
				    "second");
	}
	vector_done(&stack);
	assert_string_equal(name_now(0), "[unknown]");
}

static void a_switch_loses_the_frames_of_its_tracing(void **state)
{
	static const struct {
		const char *name;
		uint64_t addresses[4];
		size_t depth;
		const char *leaf;
	} cases[] = {
		{ "down to the scheduler",
		  { JIT, TEXT + 0x10, TEXT + 0x110, TEXT + 0x210 },
		  1,
		  "caller" },
		{ "if that is not seen",
		  { JIT, TEXT + 0x10, TEXT + 0x210, TEXT + 0x210 },
		  2,
		  "caller" },
		{ "another tracer stays",
		  { TEXT + 0x110, TEXT + 0x210, TEXT + 0x10, TEXT + 0x210 },
		  3,
		  "caller" },
	};

	start("1000000 T bpf_trace_run4\n1000100 t __schedule\n1000200 T caller\n1000300 T _etext\n",
	      "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_stack kernel = { .chain = { cases[i].addresses, 4, .cut = false },
					       .wait.id = 1 };
		struct frame_ids stack = { 0 };

		print_message("%s\n", cases[i].name);
		assert_true(kernel_namer_append(namer, &kernel, &stack));
		assert_int_equal(stack.count, cases[i].depth);
		assert_string_equal(profile_frame(profile, stack.items[stack.count - 1]).name,
				    cases[i].leaf);
		vector_done(&stack);
	}
}

static void no_wait_keeps_its_way_into_the_scheduler(void **state)
{
	static const uint64_t addresses[] = { TEXT + 0x10, TEXT + 0x110, TEXT + 0x210,
					      TEXT + 0x310 };
	static const struct {
		struct wait_start wait;
		const char *leaf;
	} cases[] = {
		{ { .id = 1, .state = WAIT_SLEEP }, "caller" },
		{ { .id = 1, .state = WAIT_RUNNABLE }, "caller" },
		{ { .id = 1, .state = WAIT_UNINTERRUPTIBLE }, "caller" },
		{ { .id = 0 }, "bpf_trace_run4" },
	};

	start("1000000 T bpf_trace_run4\n1000100 T __sched_text_start\n1000100 t __schedule\n"
	      "1000200 T mutex_lock\n1000300 T __sched_text_end\n1000300 T caller\n"
	      "1000400 T _etext\n",
	      "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_stack kernel = { .chain = { addresses, 4, .cut = false },
					       .wait = cases[i].wait };
		struct frame_ids stack = { 0 };

		assert_true(kernel_namer_append(namer, &kernel, &stack));
		assert_string_equal(profile_frame(profile, stack.items[stack.count - 1]).name,
				    cases[i].leaf);
		vector_done(&stack);
	}
}

static void a_copy_of_a_function_has_its_name(void **state)
{
	start("1000000 t first.isra.0.cold\n1000200 T _etext\n"
	      "2000000 t disk_read.llvm.1234567890\t[disk]\n",
	      DISK);
	assert_string_equal(name_now(TEXT + 1), "first");
	assert_string_equal(name_now(MODULE + 1), "disk_read");
}

static void programs_come_and_go(void **state)
{
	start(CORE_SYMBOLS "3000000 t bpf_prog_later\t[bpf]\n", "");
	assert_string_equal(name_now(JIT), "[unknown]");
	announce(JIT + 0x100, 0x40, "high", false);
	announce(JIT, 0x40, "low", false);
	assert_string_equal(name_now(JIT + 0x3f), "low");
	assert_string_equal(name_now(JIT + 0x40), "[unknown]");
	assert_string_equal(name_now(JIT + 0x100), "high");
	announce(JIT, 0x40, "low", true);
	assert_string_equal(name_now(JIT), "[unknown]");
	assert_string_equal(name_now(JIT + 0x100), "high");
	announce(JIT + 0x80, 0x90, "over", false);
	assert_string_equal(name_now(JIT + 0x100), "over");
	assert_string_equal(name_now(JIT + 0x120), "[unknown]");
}

static void a_gap_may_hide_a_removal(void **state)
{
	start(CORE_SYMBOLS, "");
	announce(JIT, 0x40, "before", false);
	kernel_namer_apply(namer, &(struct event){ .type = EVENT_GAP, .gap_end_ns = UINT64_MAX });
	announce(JIT + 0x100, 0x40, "within", false);
	assert_string_equal(name_now(JIT), "[unknown]");
	assert_string_equal(name_now(JIT + 0x100), "[unknown]");
	assert_string_equal(name_now(TEXT), "first");
}

static void a_module_is_replaced(void **state)
{
	start(CORE_SYMBOLS DISK_SYMBOLS, DISK);
	assert_string_equal(name_now(MODULE), "disk_read");

	uint64_t in_between_ns = clock_now_ns();
	show(CORE_SYMBOLS NET_SYMBOLS, NET);
	assert_string_equal(name_then(MODULE, in_between_ns), "[unknown]");
	assert_string_equal(name_now(MODULE), "net_send");

	show(CORE_SYMBOLS, "");
	assert_string_equal(name_now(MODULE), "[unknown]");
}

static void kallsyms_is_not_read_at_every_change(void **state)
{
	start(CORE_SYMBOLS, "");
	name_now(TEXT);
	show(CORE_SYMBOLS DISK_SYMBOLS, DISK);
	name_now(MODULE);

	uint64_t read_ns = clock_now_ns();
	assert_string_equal(name_then(MODULE, read_ns), "disk_read");
	show(CORE_SYMBOLS NET_SYMBOLS, NET);
	name_now(MODULE);
	assert_string_equal(name_now(MODULE), "[unknown]");
	assert_string_equal(name_then(MODULE, read_ns + 2 * NS_PER_S), "net_send");
}

static void a_module_amid_another_has_none_of_its_names(void **state)
{
	start(CORE_SYMBOLS DISK_SYMBOLS, DISK "bare 4096 0 - Live 0x2002000\n");
	assert_string_equal(name_now(MODULE + 0x1000), "disk_read");
	assert_string_equal(name_now(MODULE + 0x2000), "[unknown]");
}

#define NAMER_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_enter, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		NAMER_TEST(a_return_address_belongs_to_its_call),
		NAMER_TEST(a_switch_loses_the_frames_of_its_tracing),
		NAMER_TEST(no_wait_keeps_its_way_into_the_scheduler),
		NAMER_TEST(a_copy_of_a_function_has_its_name),
		NAMER_TEST(programs_come_and_go),
		NAMER_TEST(a_gap_may_hide_a_removal),
		NAMER_TEST(a_module_is_replaced),
		NAMER_TEST(kallsyms_is_not_read_at_every_change),
		NAMER_TEST(a_module_amid_another_has_none_of_its_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
