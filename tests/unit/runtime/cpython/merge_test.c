#include "runtime/cpython/merge.h"

#include <ctype.h>
#include <string.h>

#include "unit.h"

#define MAX_FRAMES 16
#define STACK 0x10000
#define FRAME_BYTES 0x100
#define WHOLE .walk = PYTHON_WALK_WHOLE
#define COMPLETE TRUNCATION_NONE

/*
 * Stacks are written innermost first, a character for a frame.
 *
 * Native: L is a loop, H a handler, T generated code, X another file, and any other capital a
 * function of the interpreter. Python: a to e are known, s is a shim and u is unknown. A run ends
 * with the index of the native frame that holds its address, or with a full stop if it has none.
 */
static const struct merge_case {
	const char *name;
	uint8_t minor;
	const char *native;
	enum truncation truncation;
	const char *python, *want;
	enum truncation want_truncation;
	enum python_walk walk;
} cases[] = {
	{ "runs replace loops", 11, "XLSLM", COMPLETE, "ab1cd3", "XabScdM", COMPLETE, WHOLE },
	{ "a loop without a run", 12, "FLSLM", COMPLETE, "a3", "FLSaM", COMPLETE, WHOLE },
	{ "a greenlet", 11, "LGLM", COMPLETE, "a0", "aGLM", COMPLETE, WHOLE },
	{ "an address finds any part", 11, "CM", COMPLETE, "a0", "aM", COMPLETE, WHOLE },
	{ "but in no other file", 11, "XM", COMPLETE, "a0", "XMa", TRUNCATION_RUNTIME, WHOLE },
	{ "3.9 counts", 9, "XLSLM", COMPLETE, "a.b.", "XaSbM", COMPLETE, WHOLE },
	{ "3.9 in a prologue", 9, "LSLM", COMPLETE, "a.", "LSaM", COMPLETE, WHOLE },
	{ "3.9 in a greenlet", 9, "XXXLGLM", COMPLETE, "a.", "XXXaGLM", COMPLETE, WHOLE },
	{ "3.9 truncated", 9, "XXXLS", TRUNCATION_STACK_CAP, "a.b.c.", "XXXaSbc",
	  TRUNCATION_STACK_CAP, WHOLE },
	{ "3.9 truncated, perhaps in a prologue", 9, "XLSL", TRUNCATION_STACK_CAP, "a.b.c.",
	  "XLabc", TRUNCATION_STACK_CAP, WHOLE },
	{ "native ends short of a loop", 11, "XLS", TRUNCATION_NO_CFI, "a1b5c7", "XaSbc",
	  TRUNCATION_NO_CFI, WHOLE },
	{ "native ends at a loop", 11, "XL", TRUNCATION_STACK_CAP, "a1b5", "Xab",
	  TRUNCATION_STACK_CAP, WHOLE },
	{ "no native frames", 11, "", TRUNCATION_NO_CFI, "ab1", "ab", TRUNCATION_NO_CFI, WHOLE },
	{ "Python is cut within a run", 11, "XLSLM", COMPLETE, "a1bc", "XaSbc",
	  TRUNCATION_DEPTH_LIMIT, .walk = PYTHON_WALK_CUT },
	{ "Python fails after a run", 11, "LSLM", COMPLETE, "a0", "a", TRUNCATION_RUNTIME,
	  .walk = PYTHON_WALK_FAILED },
	{ "Python fails at once", 11, "LM", COMPLETE, "", "LM", TRUNCATION_RUNTIME,
	  .walk = PYTHON_WALK_FAILED },
	{ "and was not needed", 11, "XM", COMPLETE, "", "XM", COMPLETE,
	  .walk = PYTHON_WALK_FAILED },
	{ "no Python", 11, "LM", COMPLETE, "", "LM", COMPLETE, .walk = PYTHON_WALK_NONE },
	{ "tail calls", 14, "XHLSHLM", COMPLETE, "a2b5", "XaSbM", COMPLETE, WHOLE },
	{ "trampolines", 12, "TLTSLTM", COMPLETE, "a1b4", "TaSbM", COMPLETE, WHOLE },
	{ "that of an idle loop", 12, "LTSLTM", COMPLETE, "a3", "LSaM", COMPLETE, WHOLE },
	{ "a shim and an unknown", 13, "LM", COMPLETE, "asub0", "a?bM", COMPLETE, WHOLE },
};

static enum python_role role_of(void *context, const struct code_location *code, enum abi abi)
{
	switch (code->elf_vaddr) {
	case 'L':
		return PYTHON_ROLE_LOOP;
	case 'H':
		return PYTHON_ROLE_HANDLER;
	case 'T':
	case 'X':
		return PYTHON_ROLE_NONE;
	default:
		return PYTHON_ROLE_OTHER;
	}
}

static struct python_codes *known_codes(void)
{
	struct python_codes *codes = python_codes_new((struct python_forgetter){ 0 }, MIB);

	for (const uint8_t *name = (const uint8_t *)"abcdes"; *name; name++) {
		struct python_code code = { .key = *name, .name = { name, 1, 1, false } };

		if (*name == 's')
			code.name = code.filename =
				(struct python_string){ BYTES("__init__"), 1, false };
		python_codes_learn(codes,
				   &(struct python_stack){ .codes = &code, .code_count = 1 });
	}
	return codes;
}

static size_t parse_python(const char *text, struct python_frame *frames)
{
	size_t count = 0;

	for (; *text; text++) {
		if (islower(*text)) {
			frames[count++] = (struct python_frame){ .code_key = (uint8_t)*text };
			continue;
		}
		frames[count - 1].is_entry = true;
		if (*text != '.')
			frames[count - 1].stack_address =
				STACK + (uint64_t)(*text - '0') * FRAME_BYTES + 8;
	}
	return count;
}

static void check(struct python_merger *merger, const struct merge_case *row)
{
	struct user_frame native[MAX_FRAMES];
	struct python_frame python[MAX_FRAMES];
	struct user_stack_trace trace = { native, strlen(row->native), row->truncation, false };
	struct sample sample = { .python = { .walk = row->walk,
					     .minor_version = row->minor,
					     .frames = python,
					     .frame_count = parse_python(row->python, python) } };
	char got[2 * MAX_FRAMES] = "";

	for (size_t i = 0; i < trace.count; i++)
		native[i] = (struct user_frame){
			.code = { .kind = row->native[i] == 'T' ? CODE_ANONYMOUS : CODE_BINARY,
				  .elf_vaddr = (uint8_t)row->native[i] },
			.sp = STACK + i * FRAME_BYTES
		};
	python_merge(merger, &sample, &trace);
	for (size_t i = 0; i < trace.count; i++) {
		const struct user_frame *frame = &trace.frames[i];

		got[i] = (char)frame->code.elf_vaddr;
		if (frame->jit_kind == JIT_PYTHON)
			got[i] = *(frame->jit_name ? frame->jit_name : "?");
	}
	if (strcmp(got, row->want) != 0 || trace.truncation != row->want_truncation)
		fail_msg("%s: %s, truncation %d", row->name, got, trace.truncation);
}

static void puts_each_run_in_its_place(void **state)
{
	struct python_codes *codes = known_codes();
	struct python_merger *merger =
		python_merger_new(codes, (struct python_role_map){ role_of, NULL });

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(merger, &cases[i]);
	python_merger_free(merger);
	python_codes_free(codes);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(puts_each_run_in_its_place) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
