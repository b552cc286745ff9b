#include "runtime/script/merge.h"

#include <ctype.h>
#include <string.h>

#include "runtime/cpython/cpython.h"
#include "unit.h"

#define MAX_FRAMES 16
#define STACK 0x10000
#define FRAME_BYTES 0x100
#define WHOLE .walk = SCRIPT_WALK_WHOLE
#define COMPLETE TRUNCATION_NONE

/*
 * Stacks are written innermost first, a character for a frame.
 *
 * Native: L is a loop, H a handler, T generated code, J a JIT's, P a trampoline, X another file,
 * and any other capital a function of the interpreter. Python: a to e are known, s is a shim and u
 * is unknown. A run ends with the index of the native frame that holds its address, or with a full
 * stop if it has none.
 */
static const struct merge_case {
	const char *name;
	const char *native;
	enum truncation truncation;
	const char *python, *want;
	enum truncation want_truncation;
	enum script_walk walk;
	bool has_run_for_each_loop;
} cases[] = {
	{ "runs replace loops", "XLSLM", COMPLETE, "ab1cd3", "XabScdM", COMPLETE, WHOLE },
	{ "a loop without a run", "FLSLM", COMPLETE, "a3", "FLSaM", COMPLETE, WHOLE },
	{ "a greenlet", "LGLM", COMPLETE, "a0", "aGLM", COMPLETE, WHOLE },
	{ "an address finds any part", "CM", COMPLETE, "a0", "aM", COMPLETE, WHOLE },
	{ "but in no other file", "XM", COMPLETE, "a0", "Xa", TRUNCATION_RUNTIME, WHOLE },
	{ "nothing stands outside a whole stack", "XM", COMPLETE, "a7", "XM", TRUNCATION_RUNTIME,
	  WHOLE },
	{ "3.9 counts", "XLSLM", COMPLETE, "a.b.", "XaSbM", COMPLETE, WHOLE },
	{ "3.9 in a prologue", "LSLM", COMPLETE, "a.", "LSaM", COMPLETE, WHOLE },
	{ "3.9 in a greenlet", "XXXLGLM", COMPLETE, "a.", "XXXaGLM", COMPLETE, WHOLE },
	{ "3.9 truncated", "XXXLS", TRUNCATION_STACK_CAP, "a.b.c.", "XXXaSbc", TRUNCATION_STACK_CAP,
	  WHOLE },
	{ "3.9 truncated, perhaps in a prologue", "XLSL", TRUNCATION_STACK_CAP, "a.b.c.", "XLabc",
	  TRUNCATION_STACK_CAP, WHOLE },
	{ "native ends short of a loop", "XLS", TRUNCATION_NO_CFI, "a1b5c7", "XaSbc",
	  TRUNCATION_NO_CFI, WHOLE },
	{ "native ends at a loop", "XL", TRUNCATION_STACK_CAP, "a1b5", "Xab", TRUNCATION_STACK_CAP,
	  WHOLE },
	{ "no native frames", "", TRUNCATION_NO_CFI, "ab1", "ab", TRUNCATION_NO_CFI, WHOLE },
	{ "Python is cut within a run", "XLSLM", COMPLETE, "a1bc", "XaSbc", TRUNCATION_DEPTH_LIMIT,
	  .walk = SCRIPT_WALK_CUT },
	{ "Python fails after a run", "LSLM", COMPLETE, "a0", "a", TRUNCATION_RUNTIME,
	  .walk = SCRIPT_WALK_FAILED },
	{ "Python fails at once", "LM", COMPLETE, "", "LM", TRUNCATION_RUNTIME,
	  .walk = SCRIPT_WALK_FAILED },
	{ "and was not needed", "XM", COMPLETE, "", "XM", COMPLETE, .walk = SCRIPT_WALK_FAILED },
	{ "no Python", "LM", COMPLETE, "", "LM", COMPLETE, .walk = SCRIPT_WALK_NONE },
	{ "tail calls", "XHLSHLM", COMPLETE, "a2b5", "XaSbM", COMPLETE, WHOLE },
	{ "trampolines", "TLPSLPM", COMPLETE, "a1b4", "TaSbM", COMPLETE, WHOLE },
	{ "that of an idle loop", "LPSLPM", COMPLETE, "a3", "LSaM", COMPLETE, WHOLE },
	{ "a shim and an unknown", "LM", COMPLETE, "asub0", "a?bM", COMPLETE, WHOLE },

#define EXACT WHOLE, .has_run_for_each_loop = true
	{ "as many runs as loops", "XXXLSLM", COMPLETE, "ab.c.", "XXXabScM", COMPLETE, EXACT },
	{ "a loop has no run yet", "XXXLSLM", COMPLETE, "a.", "XXXLSaM", COMPLETE, EXACT },
	{ "a run has no loop yet", "SLM", COMPLETE, "a.b.", "SbM", COMPLETE, EXACT },
	{ "counts that do not fit", "LSLSLM", COMPLETE, "a.", "La", TRUNCATION_RUNTIME, EXACT },
	{ "compiled code is left out", "XJLM", COMPLETE, "a.", "XaM", COMPLETE, EXACT },
};

static enum loop_role role_of(void *shared, const struct sample *sample,
			      const struct user_stack_trace *native, size_t index)
{
	switch (native->frames[index].code.elf_vaddr) {
	case 'P':
		return LOOP_ROLE_TRAMPOLINE;
	case 'L':
		return LOOP_ROLE_LOOP;
	case 'J':
		return LOOP_ROLE_COMPILED;
	case 'H':
		return LOOP_ROLE_HANDLER;
	case 'T':
	case 'X':
		return LOOP_ROLE_NONE;
	default:
		return LOOP_ROLE_OTHER;
	}
}

static struct script_codes *known_codes(void)
{
	struct script_codes *codes = script_codes_new(event_source_none, MIB);

	for (const uint8_t *name = (const uint8_t *)"abcdes"; *name; name++) {
		struct script_code code = { .key = *name, .name = { name, 1, 1, false } };

		if (*name == 's')
			code.name = code.file =
				(struct script_string){ BYTES("__init__"), 1, false };
		script_codes_learn(codes, cpython_runtime.script,
				   &(struct script_stack){ .codes = &code, .code_count = 1 });
	}
	return codes;
}

static size_t parse_python(const char *text, struct script_frame *frames)
{
	size_t count = 0;

	for (; *text; text++) {
		if (islower(*text)) {
			frames[count++] = (struct script_frame){ .code_key = (uint8_t)*text };
			continue;
		}
		frames[count - 1].is_entry = true;
		if (*text != '.')
			frames[count - 1].stack_address =
				STACK + (uint64_t)(*text - '0') * FRAME_BYTES + 8;
	}
	return count;
}

static void check(struct script_merger *merger, const struct merge_case *row)
{
	struct user_frame native[MAX_FRAMES];
	struct script_frame python[MAX_FRAMES];
	struct user_stack_trace trace = { native, strlen(row->native),
					  .truncation = row->truncation };
	struct sample sample = { .script = { .walk = row->walk,
					     .frames = python,
					     .frame_count = parse_python(row->python, python) } };
	struct script_runtime runtime = *cpython_runtime.script;
	char got[2 * MAX_FRAMES] = "";

	for (size_t i = 0; i < trace.count; i++)
		native[i] = (struct user_frame){ .code = { .kind = strchr("TPJ", row->native[i])
									   ? CODE_ANONYMOUS
									   : CODE_BINARY,
							   .elf_vaddr = (uint8_t)row->native[i] },
						 .sp = STACK + i * FRAME_BYTES };
	runtime.role = role_of;
	runtime.has_run_for_each_loop = row->has_run_for_each_loop;
	script_merge(merger, &runtime, NULL, NULL, &sample, &trace);
	for (size_t i = 0; i < trace.count; i++) {
		const struct user_frame *frame = &trace.frames[i];

		got[i] = (char)frame->code.elf_vaddr;
		if (frame->kind == FRAME_PYTHON)
			got[i] = *(frame->name ? frame->name : "?");
	}
	if (strcmp(got, row->want) != 0 || trace.truncation != row->want_truncation)
		fail_msg("%s: %s, truncation %d", row->name, got, trace.truncation);
}

static void puts_each_run_in_its_place(void **state)
{
	struct script_codes *codes = known_codes();
	struct script_merger *merger = script_merger_new(codes);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check(merger, &cases[i]);
	script_merger_free(merger);
	script_codes_free(codes);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(puts_each_run_in_its_place) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
