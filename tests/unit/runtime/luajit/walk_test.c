/* The walk, in states that a real program passes through too seldom or too briefly. */
#include "fake_lua.h"
#include "unit.h"

/* want has the first lines of the functions, innermost first, and a bar after each run. */
static void assert_walk(struct fake_lua *lua, enum script_walk outcome, const char *want)
{
	struct event *event = fake_walk(lua);
	const struct script_stack *stack = &event->sample.script;
	char found[32] = "", *end = found;

	assert_in_range(stack->frame_count, 0, 10);
	for (size_t i = 0; i < stack->frame_count; i++) {
		size_t code = 0;

		while (stack->codes[code].key != stack->frames[i].code_key)
			code++;
		*end++ = (char)('0' + stack->codes[code].first_line);
		if (stack->frames[i].is_entry)
			*end++ = '|';
	}
	assert_string_equal(found, want);
	assert_int_equal(stack->walk, outcome);
	event_release(event);
}

/* 1 has called 2. */
static uint64_t start(struct fake_lua *lua)
{
	fake_lua_init(lua);

	uint64_t thread = fake_thread(lua);
	fake_call(lua, thread, fake_function(lua, 1), 1);
	fake_call(lua, thread, fake_function(lua, 2), 0);
	return thread;
}

static void a_coroutine_may_call_back_into_the_one_that_resumed_it(void **state)
{
	struct fake_lua lua;
	uint64_t first = start(&lua), second = fake_thread(&lua);

	fake_call(&lua, second, fake_function(&lua, 3), 2);
	fake_call(&lua, first, fake_function(&lua, 4), 9);
	fake_call(&lua, second, fake_function(&lua, 5), 10);
	assert_walk(&lua, SCRIPT_WALK_WHOLE, "5|4|3|21|");
}

static void the_entry_of_a_coroutine_that_has_yielded_is_passed(void **state)
{
	struct fake_lua lua;

	start(&lua);

	uint64_t other = fake_thread(&lua);
	fake_call(&lua, other, fake_function(&lua, 3), 2);
	fake_put(&lua, other + LUAJIT_THREAD_ENTRY, 0, 8);
	assert_walk(&lua, SCRIPT_WALK_WHOLE, "21|");
}

static void a_caller_that_does_not_hold_the_link_is_not_named(void **state)
{
	struct fake_lua lua;
	uint64_t base = fake_get(&lua, start(&lua) + LUAJIT_THREAD_BASE);

	fake_put(&lua, base - 8, fake_pc_after_call(&lua, fake_function(&lua, 3)), 8);
	assert_walk(&lua, SCRIPT_WALK_FAILED, "2");
}

static void an_inlined_call_counts_only_if_both_snapshots_have_it(void **state)
{
	struct fake_lua lua;
	uint64_t thread = start(&lua), inlined = fake_function(&lua, 3);

	fake_trace(&lua, thread, inlined, inlined);
	assert_walk(&lua, SCRIPT_WALK_WHOLE, HAS_LINK_REGISTER ? "21|" : "321|");
	fake_trace(&lua, thread, inlined, fake_function(&lua, 4));
	assert_walk(&lua, SCRIPT_WALK_WHOLE, "21|");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_coroutine_may_call_back_into_the_one_that_resumed_it),
		cmocka_unit_test(the_entry_of_a_coroutine_that_has_yielded_is_passed),
		cmocka_unit_test(a_caller_that_does_not_hold_the_link_is_not_named),
		cmocka_unit_test(an_inlined_call_counts_only_if_both_snapshots_have_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
