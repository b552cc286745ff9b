/* TEST_PYTHON names another interpreter to compare with than python3. */
#include "runtime/cpython/lines.h"

#include "binary/fixture.h"

/* For each code object: version, first line, table, and then the line of each code unit. */
static const char oracle[] =
	"import argparse, asyncio.base_events, dis, struct, sys\n"
	"def lines(code):\n"
	"    if hasattr(code, 'co_lines'):\n"
	"        return [n or 0 for a, b, n in code.co_lines() for _ in range(a, b, 2)]\n"
	"    starts, found = dict(dis.findlinestarts(code)), [0]\n"
	"    for offset in range(0, len(code.co_code), 2):\n"
	"        found.append(starts.get(offset, found[-1]))\n"
	"    return found[1:]\n"
	"def dump(code):\n"
	"    table = code.co_linetable if hasattr(code, 'co_lines') else code.co_lnotab\n"
	"    want = lines(code)\n"
	"    head = sys.version_info.minor, code.co_firstlineno, len(table), len(want)\n"
	"    sys.stdout.buffer.write(struct.pack('4i', *head) + table\n"
	"                            + struct.pack(f'{len(want)}i', *want))\n"
	"    for inner in code.co_consts:\n"
	"        if isinstance(inner, type(code)):\n"
	"            dump(inner)\n"
	"far = 'while a:' + '\\n' * 5000 + ' f(' + 'a+' * 200 + 'a,' + '\\n' * 300 + 'b)'\n"
	"dump(compile(far, '', 'exec'))\n"
	"for module in argparse, asyncio.base_events:\n"
	"    dump(compile(open(module.__file__, 'rb').read(), '', 'exec'))\n";

static void agrees_with_the_interpreter(void **state)
{
	int32_t head[4];
	size_t checked = 0;

	scratch_write("oracle.py", oracle);
	AUTO(pclose) FILE *output = command_output("\"${TEST_PYTHON:-python3}\" -S -B oracle.py");
	while (fread(head, sizeof(head), 1, output) == 1) {
		size_t size = (size_t)head[2];
		AUTO(free) uint8_t *bytes = xmalloc(size + 1);
		struct script_lines table = { (unsigned int)head[0], head[1],
					      cursor_over(bytes, size), false };

		assert_int_equal(fread(bytes, 1, size, output), size);
		for (uint32_t unit = 0, want; unit < (uint32_t)head[3]; unit++, checked++) {
			assert_int_equal(fread(&want, sizeof(want), 1, output), 1);
			assert_int_equal(python_line_at(table, 2 * unit), want);
		}
	}
	assert_true(checked > 10000);
}

static void reads_each_format(void **state)
{
	static const struct {
		const char *name;
		unsigned int minor;
		const uint8_t *bytes;
		size_t size;
		uint32_t offset, want;
		bool is_cut;
	} cases[] = {
		{ "3.9: before a step", 9, BYTES("\x00\x01\x06\x02"), 4, 11, false },
		{ "3.9: the last line goes on", 9, BYTES("\x00\x01\x06\x02"), 600, 13, false },
		{ "3.9: but not in a cut table", 9, BYTES("\x00\x01\x06\x02"), 600, 0, true },
		{ "3.9: a step back", 9, BYTES("\x02\xfd"), 2, 7, false },
		{ "3.10: an empty range", 10, BYTES("\x00\x7f\x04\x01"), 0, 138, false },
		{ "3.10: no line", 10, BYTES("\x02\x80\x02\x01"), 0, 0, false },
		{ "3.10: after no line", 10, BYTES("\x02\x80\x02\x01"), 2, 11, false },
		{ "3.10: past the end", 10, BYTES("\x02\x01"), 2, 0, false },
		{ "3.11: two bytes of distance", 11, BYTES("\xe8\x40\x02"), 0, 74, false },
		{ "3.11: cut within them", 11, BYTES("\xe8\x40"), 0, 0, true },
		{ "3.11: no line", 11, BYTES("\xf8"), 0, 0, false },
		{ "3.11: above the first line", 11, BYTES("\xe8\x3f"), 0, 0, false },
		{ "3.11: past the end", 11, BYTES("\xd9\x00\x01"), 4, 0, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct script_lines table = { cases[i].minor, 10,
					      cursor_over(cases[i].bytes, cases[i].size),
					      cases[i].is_cut };
		uint32_t line = python_line_at(table, cases[i].offset);

		if (line != cases[i].want)
			fail_msg("%s: line %u", cases[i].name, line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(agrees_with_the_interpreter),
		cmocka_unit_test(reads_each_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
