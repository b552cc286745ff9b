/* The states of an interpreter that a real one is in too briefly, or that no packaged build has. */
#include <stdio.h>

#include "fake_perl.h"
#include "runtime/script/codes.h"
#include "unit.h"

static struct fake_perl perl;

/* want has the frames from the innermost on, each as "name file:line". */
static void assert_frames(const char *want)
{
	struct event *event = fake_walk(&perl, true);
	const struct script_stack *stack = &event->sample.script;
	struct script_codes *codes = script_codes_new(event_source_none, MIB);
	char got[2 * KIB] = "";

	script_codes_learn(codes, perl_runtime.script, stack);
	for (size_t i = 0, len = 0; i < stack->frame_count; i++) {
		struct script_source source = script_codes_find(codes, &stack->frames[i]);

		len += (size_t)snprintf(got + len, sizeof(got) - len, "%s%s %s:%u", i ? ", " : "",
					source.name ?: "?", source.file ?: "", source.line);
	}
	script_codes_free(codes);
	event_release(event);
	assert_string_equal(got, want);
}

static uint64_t start_in_total(unsigned int version, bool has_threads)
{
	fake_start(&perl, version, has_threads);

	uint64_t sub = fake_sub(&perl, "total", "Cart.pm", 0);
	fake_call(&perl, sub);
	fake_run(&perl, "Cart.pm", 7);
	return sub;
}

static void builds_with_and_without_threads(void **state)
{
	for (unsigned int i = 0; i < 4; i++) {
		start_in_total(i / 2 ? 32 : 44, i % 2);
		assert_frames("Cart::total Cart.pm:7, <main> shop.pl:1");
	}
}

static void a_sub_has_no_line_before_its_first_statement(void **state)
{
	start_in_total(36, true);
	fake_call(&perl, fake_sub(&perl, "tax", "Cart.pm", 0));
	assert_frames("Cart::tax Cart.pm:0, Cart::total Cart.pm:7, <main> shop.pl:1");
}

static void a_recursion_keeps_its_line(void **state)
{
	fake_call(&perl, start_in_total(36, true));
	assert_frames("Cart::total Cart.pm:7, Cart::total Cart.pm:7, <main> shop.pl:1");
}

static void a_line_of_another_file_is_left_out(void **state)
{
	start_in_total(36, true);
	fake_run(&perl, "template.tt", 30);
	assert_frames("Cart::total Cart.pm:0, <main> shop.pl:1");
}

static void a_context_that_is_not_linked_has_what_an_earlier_call_left(void **state)
{
	start_in_total(36, true);

	uint64_t context = fake_push(&perl, PERL_CONTEXT_SUB);
	fake_put(&perl, context + PERL_CONTEXT_CV, fake_sub(&perl, "earlier", "Cart.pm", 0), 8);
	assert_frames("Cart::total Cart.pm:7, <main> shop.pl:1");
	fake_run(&perl, "Cart.pm", 99);
	assert_frames("Cart::total Cart.pm:0, <main> shop.pl:1");
}

static void a_caller_that_is_no_sub_is_unknown(void **state)
{
	uint64_t sub = start_in_total(36, true);

	fake_call(&perl, fake_sub(&perl, "tax", "Cart.pm", 0));
	fake_run(&perl, "Cart.pm", 20);
	fake_put(&perl, sub + PERL_SV_FLAGS, PERL_TYPE_ARRAY, 4);
	assert_frames("Cart::tax Cart.pm:20, ? :0, <main> shop.pl:1");
}

static void a_long_name_loses_its_end(void **state)
{
	char name[SCRIPT_MAX_NAME_BYTES + 45] = "";

	memset(name, 'x', sizeof(name) - 1);
	fake_start(&perl, 36, true);
	fake_call(&perl, fake_sub(&perl, name, "Cart.pm", 0));

	AUTO(free)
	char *want =
		xasprintf("Cart::%.*s... Cart.pm:0, <main> shop.pl:1", SCRIPT_MAX_NAME_BYTES, name);
	assert_frames(want);
}

static void a_text_may_end_where_the_memory_does(void **state)
{
	start_in_total(36, true);
	memcpy(perl.bytes + FAKE_BYTES - 11, "Cart.pm", 8);
	fake_put(&perl, perl.statement + PERL_STATEMENT_FILE, FAKE_START + FAKE_BYTES - 11, 8);
	assert_frames("Cart::total Cart.pm:7, <main> shop.pl:1");
}

static void stacks_in_a_circle_are_cut(void **state)
{
	start_in_total(36, true);
	fake_put(&perl, perl.stack + PERL_STACK_OUTER, perl.stack, 8);

	struct event *event = fake_walk(&perl, false);
	assert_int_equal(event->sample.script.walk, SCRIPT_WALK_CUT);
	event_release(event);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(builds_with_and_without_threads),
		cmocka_unit_test(a_sub_has_no_line_before_its_first_statement),
		cmocka_unit_test(a_recursion_keeps_its_line),
		cmocka_unit_test(a_line_of_another_file_is_left_out),
		cmocka_unit_test(a_context_that_is_not_linked_has_what_an_earlier_call_left),
		cmocka_unit_test(a_caller_that_is_no_sub_is_unknown),
		cmocka_unit_test(a_long_name_loses_its_end),
		cmocka_unit_test(a_text_may_end_where_the_memory_does),
		cmocka_unit_test(stacks_in_a_circle_are_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
