#include "symbol/native_name.h"

#include <string.h>

#include "base/cleanup.h"
#include "unit.h"

static void symbols_are_made_readable(void **state)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "memcpy@GLIBC_2.2.5", "memcpy" },
		{ "memcpy@plt", "memcpy@plt" },
		{ "example.com/m@v1.2.0/pkg.F", "example.com/m@v1.2.0/pkg.F" },
		{ "@odd", "@odd" },
		{ "_ZN2db4scanEi", "db::scan" },
		{ "_ZN2db4scanEi@@DB_1.0", "db::scan" },
		{ "_ZN2db4scanEi@plt", "db::scan@plt" },
		{ "_ZN2db4scanEi@DB_1.0@plt", "db::scan@plt" },
		{ "_ZN2db4scanEi.isra.0.cold", "db::scan" },
		{ "_ZN2db4scanEi.llvm.8123456789", "db::scan" },
		{ "_ZL4scani.__uniq.123456789.llvm.987654321.cold", "scan" },
		{ "_ZN8._anon_04scanEv", "._anon_0::scan" },
		{ "_ZN2db4scan17h0123456789abcdefE.llvm.123456", "db::scan" },
		{ "_RNvCs1234_2db4scan.cold", "db::scan" },
		{ "_Zebra.cold", "_Zebra" },
		{ "scan.constprop.0", "scan" },
		{ "scan.llvm.8123456789", "scan" },
		{ "main.llvm.1", "main.llvm.1" },
		{ "main.(*T).run.func1.2", "main.(*T).run.func1.2" },
		{ "scan.part.0.lto_priv.12.cold", "scan" },
		{ "scan.cold.1", "scan" },
		{ "scan.localalias", "scan" },
		{ "scan.__part.2", "scan" },
		{ "scan.specialized.1.argprom", "scan" },
		{ "nested.1234", "nested" },
		{ "scan.isra.0@plt", "scan@plt" },
		{ "scan._omp_fn.0.cold", "scan._omp_fn.0" },
		{ "_Z4scanv._omp_fn.1", "scan._omp_fn.1" },
		{ "scan.avx2.constprop.0", "scan.avx2" },
		{ "scan.part", "scan.part" },
		{ "weather.Day.cold", "weather.Day.cold" },
		{ "weather.cold.func1", "weather.cold.func1" },
		{ ".omp_outlined..1", ".omp_outlined..1" },
		{ "_Dmain", "D main" },
		{ "_D4shop4Cart5totalMxFNaNbiZl", "shop.Cart.total" },
		{ "_D4shop5serveFZ5innerMFAyaZv.part.0", "shop.serve.inner" },
		{ "_D4shop__T3sumTiVii3ZQlFNfAiZi", "shop.sum!(...).sum" },
		{ "_D4shop10__T3sumTiZ3sumFiZi", "shop.sum!(...).sum" },
		{ "_DYNAMIC", "_DYNAMIC" },
		{ "_D3fooi", "_D3fooi" },
		{ "_D2to3dim_table", "_D2to3dim_table" },
		{ "_D4shop5serveFZ", "_D4shop5serveFZ" },
		{ "camlShop__add_tax_271", "Shop.add_tax" },
		{ "camlShop.add_tax_271", "Shop.add_tax" },
		{ "camlShop$add_tax_271", "Shop.add_tax" },
		{ "camlStdlib__List__map_236", "Stdlib.List.map" },
		{ "camlStdlib__list__map_236", "Stdlib.list.map" },
		{ "camlStdlib__List.map_236", "Stdlib.List.map" },
		{ "camlDune__exe__Main__my__own_12", "Dune.exe.Main.my__own" },
		{ "camlPack.Shop.cold_12", "Pack.Shop.cold" },
		{ "camlShop___hidden_12", "Shop._hidden" },
		{ "camlStdlib__$40_92", "Stdlib.@" },
		{ "camlShop__go$27_92", "Shop.go'" },
		{ "camlStdlib.$5e_92", "Stdlib.^" },
		{ "camlStdlib$$$40_92", "Stdlib.@" },
		{ "camlShop__fun_512", "Shop.fun_512" },
		{ "camlShop__serve_3_17_code", "Shop.serve" },
		{ "camlShop.entry", "Shop.entry" },
		{ "caml_apply2", "caml_apply2" },
		{ "caml_major__slice_1", "caml_major__slice_1" },
		{ "camlCase_helper_2", "camlCase_helper_2" },
		{ "camlShop__helper", "camlShop__helper" },
		{ "camlShop__helper.part.0", "camlShop__helper" },
		{ "camlShop__bad$0a_12", "camlShop__bad$0a_12" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(free) char *name = native_name_of_symbol(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void a_d_name_that_must_be_tried_in_endless_ways_is_left(void **state)
{
	char symbol[4096] = "_D1a1b";
	char *end = symbol + strlen(symbol);

	for (int i = 0; i < 60; i++)
		end = stpcpy(end, "FS1a");

	AUTO(free) char *name = native_name_of_symbol(symbol);
	assert_string_equal(name, symbol);
}

static void a_place_has_the_base_name(void **state)
{
	static const char *const cases[][2] = {
		{ "/usr/bin/my app", "my app+0x1a0" },
		{ "/lib/libz.so.1 (deleted)", "libz.so.1+0x1a0" },
		{ "[vdso]", "[vdso]+0x1a0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(free) char *name = native_name_of_place(cases[i][0], 0x1a0);

		assert_string_equal(name, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_made_readable),
		cmocka_unit_test(a_d_name_that_must_be_tried_in_endless_ways_is_left),
		cmocka_unit_test(a_place_has_the_base_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
