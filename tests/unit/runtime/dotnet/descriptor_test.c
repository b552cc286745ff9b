#include "fake_descriptor.h"
#include "unit.h"

#define UNCHANGED 77

static void the_descriptor_overrides_the_table(void **state)
{
	static const struct {
		const char *text;
		uint16_t offset;
	} cases[] = {
		{ "{\"types\":{\"Module\":{\"PEAssembly\":216}}}", 216 },
		{ "{\"types\":{\"Module\":{\"PEAssembly\":[224,\"pointer\"]}}}", 224 },
		{ "{\"types\":{\"Module\":{\"PEAssembly\":-8}}}", UNCHANGED },
		{ "{\"types\":{\"Module\":{\"PEAssembly\":65536}}}", UNCHANGED },
		{ "{\"types\":{\"Module\":{\"PEAssembly\":\"8\"}}}", UNCHANGED },
		{ "{\"types\":{\"Thread\":{\"PEAssembly\":216}}}", UNCHANGED },
		{ "{\"types\":{\"Module\":{\"PEAssembly\":216", UNCHANGED },
		{ "", UNCHANGED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct dotnet_layout layout = { .module_assembly = UNCHANGED,
						.image_layout = UNCHANGED };

		fake_describe(cases[i].text, strlen(cases[i].text), &layout);
		assert_int_equal(layout.module_assembly, cases[i].offset);
		assert_int_equal(layout.image_layout, UNCHANGED);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_descriptor_overrides_the_table) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
