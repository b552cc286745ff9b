#include "runtime/beam/beam.h"
#include "runtime/php/php.h"
#include "runtime/ruby/ruby.h"
#include "runtime/script/script.h"
#include "unit.h"

static void assert_name(const struct runtime *runtime, const char *want)
{
	const struct script_code code = {
		.owner = { .bytes = (const uint8_t *)"Long", .size = 4, .cut = true },
		.name = { .bytes = (const uint8_t *)"run", .size = 3 },
	};
	struct script_names names = { 0 };

	assert_true(runtime->script->describe(&code, &names));
	assert_string_equal(names.name, want);
	free(names.name);
	free(names.file);
}

static void a_class_whose_name_is_cut_says_so(void **state)
{
	assert_name(&php_runtime, "Long...::run");
	assert_name(&ruby_runtime, "Long...#run");
	assert_name(&beam_runtime, "Long...:run/0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_class_whose_name_is_cut_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
