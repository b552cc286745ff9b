#include "runtime/table.h"

#include "runtime/runtime.h"
#include "unit.h"

static const char *name_for(const char *path)
{
	for (const struct runtime *const *runtime = runtime_table; *runtime; runtime++) {
		if (runtime_has_file_name(*runtime, path))
			return (*runtime)->name;
	}
	return "native";
}

static void files_give_the_runtime_away(void **state)
{
	static const char *const cases[][2] = {
		{ "/usr/bin/node", "node" },
		{ "/usr/lib/libnode.so.108", "node" },
		{ "/usr/bin/node_exporter", "native" },
		{ "/opt/node/bin/helper", "native" },
		{ "/usr/bin/python3.11 (deleted)", "python" },
		{ "/usr/lib/libpython3.13t.so.1.0", "python" },
		{ "/usr/bin/python-launcher", "native" },
		{ "/usr/bin/perl5.36.0", "perl" },
		{ "/usr/bin/perlbrew", "native" },
		{ "/opt/jdk/lib/server/libjvm.so", "jvm" },
		{ "/usr/share/dotnet/libcoreclr.so", "dotnet" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(name_for(cases[i][0]), cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(files_give_the_runtime_away) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
