#include "symbol/demangle.h"

#include <pthread.h>

#include "binary/fixture.h"

static const char cpp_source[] =
	"#include <map>\n#include <string>\n#include <functional>\n"
	"namespace { struct Scan { int operator()(int) const; }; }\n"
	"int Scan::operator()(int n) const { return n; }\n"
	"int run() { std::map<std::string, std::function<int(int)>> all;\n"
	"all[\"a\"] = Scan(); all[\"b\"] = [](int n) { return n; }; return all.size(); }\n";

static const char rust_source[] =
	"mod db { pub struct Table<T>(pub T);\n"
	"impl<T: std::fmt::Debug> Table<T> { pub fn scan(&self) { println!(\"{:?}\", self.0) } }\n"
	"pub fn gr\xc3\xb6\xc3\x9f"
	"e() {} }\n"
	"fn main() { db::Table(vec![1u8]).scan(); db::gr\xc3\xb6\xc3\x9f"
	"e() }\n";

/* Returns how many symbols there were. */
static size_t compare_with_binutils(const char *path, const char *must_hold)
{
	run_command("nm %s | grep -o ' _[ZR].*' | cut -c2- >symbols", path);

	AUTO(fclose) FILE *symbols = fopen("symbols", "re");
	AUTO(pclose) FILE *names = command_output("c++filt -p -i --no-recurse-limit <symbols");
	static char symbol[1 << 16], want[1 << 16];
	size_t count = 0;
	bool held = false;

	assert_non_null(symbols);
	for (; fgets(symbol, sizeof(symbol), symbols); count++) {
		assert_non_null(fgets(want, sizeof(want), names));
		symbol[strcspn(symbol, "\n")] = want[strcspn(want, "\n")] = '\0';

		AUTO(free) char *name = demangle(symbol);
		assert_string_equal(name ? name : symbol, want);
		held |= strcmp(want, must_hold) == 0;
	}
	assert_true(held);
	return count;
}

static void agrees_on_a_cpp_build(void **state)
{
	scratch_write("a.cc", cpp_source);
	run_command("g++ -c a.cc");
	assert_true(compare_with_binutils("a.o", "(anonymous namespace)::Scan::operator()") > 100);
}

static void agrees_on_both_rust_manglings(void **state)
{
	scratch_write("a.rs", rust_source);
	run_command("/usr/bin/rustc a.rs -o legacy");
	assert_true(compare_with_binutils("legacy", "a::main") > 100);
	run_command("/usr/bin/rustc -C symbol-mangling-version=v0 a.rs -o v0");
	assert_true(compare_with_binutils("v0", "<a::db::Table<alloc::vec::Vec<u8>>>::scan") > 100);
}

static void *demangle_on_thread(void *symbol)
{
	return demangle(symbol);
}

/* With the stack that the header asks for. */
static char *demangle_repeated(const char *head, const char *middle, size_t times, const char *tail)
{
	AUTO(free) char *symbol = xzalloc(strlen(head) + strlen(middle) * times + strlen(tail) + 1);
	char *end = stpcpy(symbol, head);
	pthread_attr_t attributes;
	pthread_t thread;
	void *name;

	for (size_t i = 0; i < times; i++)
		end = stpcpy(end, middle);
	stpcpy(end, tail);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 2 * MIB);
	assert_int_equal(pthread_create(&thread, &attributes, demangle_on_thread, symbol), 0);
	pthread_join(thread, &name);
	pthread_attr_destroy(&attributes);
	return name;
}

static void a_long_name_is_demangled(void **state)
{
	AUTO(free) char *name = demangle_repeated("_ZN", "4deep", 500, "Ev");

	assert_non_null(name);
	assert_int_equal(strlen(name), 500 * strlen("deep::") - 2);
}

static void deep_nesting_fits_the_stack(void **state)
{
	static const char *const starts[] = { "_Z1fI", "_Z1fIX", "_Z", "_RINvC1a1f", "_R" };
	static const char *const steps[] = { "P", "F", "J",  "Z",  "I",	  "S",	"T",  "K",
					     "M", "R", "Nv", "ng", "1aI", "A_", "Dp", "RT_1aIE" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(steps); j++)
			free(demangle_repeated(starts[i], steps[j], 4080 / strlen(steps[j]), "iE"));
	}
}

/* f<b<int, int>, b<the one before, the one before>, ...>: each doubles the text. */
static char *doubling(const char *head, const char *tail)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char symbol[1024], *end = stpcpy(symbol, head);

	for (int i = 0; i < 34; i++)
		end = stpcpy(end, i ? "S0_I" : "1bI");
	end = stpcpy(end, "iiE");
	for (int i = 1; i < 34; i++)
		end += sprintf(end, "S%c_E", digits[i]);
	stpcpy(end, tail);
	return demangle(symbol);
}

static void endless_text_is_cut(void **state)
{
	AUTO(free) char *name = doubling("_Z1fI", "Evv");

	assert_non_null(name);
	assert_int_equal(strlen(name), DEMANGLE_MAX_NAME_BYTES);
	assert_memory_equal(name, "f<b<b<", 6);
	assert_string_equal(name + DEMANGLE_MAX_NAME_BYTES - 3, "...");
}

static void endless_silent_work_is_ended(void **state)
{
	/* The search for a pack to expand, and 62 to the 10th lifetimes that are not printed. */
	assert_null(doubling("_Z1fIDp", "Evv"));
	assert_null(demangle("_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE"));

	AUTO(free) char *name = demangle("_Z5afterv");
	assert_string_equal(name, "after");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(agrees_on_a_cpp_build),
		SCRATCH_TEST(agrees_on_both_rust_manglings),
		cmocka_unit_test(a_long_name_is_demangled),
		cmocka_unit_test(deep_nesting_fits_the_stack),
		cmocka_unit_test(endless_text_is_cut),
		cmocka_unit_test(endless_silent_work_is_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
