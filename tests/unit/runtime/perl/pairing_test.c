#include "runtime/perl/pairing.h"

#include <ctype.h>
#include <string.h>

#include "unit.h"

#define MAX_FRAMES 16
#define STACK 0x10000
#define LOOP_BYTES 0x100
#define KINDS "MCEB" /* as enum perl_entry */

/*
 * Stacks are written innermost first. A loop is the letter of its kind. So is the outermost frame
 * of a run, and s is any other sub. S is a sort block, and L a call that may be the last op of one.
 * A digit is the loop in whose caller the run's outer op lies.
 *
 * In what is wanted, a digit is the loop that the run has got, and a full stop is none.
 */
static const struct pairing_case {
	const char *name, *loops, *frames, *want;
	bool is_cut, is_unplaced, has_other_threads;
} cases[] = {
	{ "a loop for each run", "CBM", "sCsBsM", .want = "sC0sB1sM2" },
	{ "a sort between two comparisons", "M", "SsM", .want = "sM0" },
	{ "a call from there", "CM", "CSsM", .want = "C0sM1" },
	{ "a sort within a sort", "BM", "SSM", .want = "S0M1" },
	{ "a sub before its loop", "CM", "CsCM", .want = "sC0M1" },
	{ "the innermost loop runs C", "CCM", "sCM", .want = "sC1M2" },
	{ "one between does", "CCM", "sC1M", .want = "sC0M2" },
	{ "and calls a block", "BCM", "sBM", .want = "sB0M2" },
	{ "the last op of a sort block", "BM", "sLSM", .want = "sLS0M1" },
	{ "and a call from within it", "CBM", "LsLSM", .want = "L0sLS1M2" },
	{ "a call from C in a sort block", "CBM", "sLSM", .want = "sL0S1M2" },
	{ "an eval is still being compiled", "CM", "CEM", .want = "C0M1" },
	{ "a thread has no main program", "CC", "sC", .want = "sC1" },
	{ "one interpreter runs another", "CCM", "sC", .want = "sC0", .is_unplaced = true },
	{ "another thread runs it", "", "sM", .want = "", .has_other_threads = true },
	{ "a loop that is not known", "", "sM", .want = "", .is_unplaced = true },
	{ "an outer one that is not", "C", "sCsM", .want = "sCsM0", .is_unplaced = true },
	{ "the native stack is cut", "CC", "sCsCM", .want = "sCsCM0", .is_cut = true },
	{ "and a sort rests", "C", "SsCM", .want = "sCM0", .is_cut = true },
	{ "before any loop", "", "sM", .want = "sM.", .is_cut = true },
};

static uint32_t detail_of(char letter)
{
	if (letter == 'S')
		return PERL_ENTRY_BLOCK | PERL_DETAIL_ENDS_OPEN;
	if (letter == 'L')
		return PERL_ENTRY_CALL | PERL_DETAIL_MAY_BE_LAST_OP;
	return letter == 's' ? 0 : (uint32_t)strcspn(KINDS, (char[]){ letter, 0 });
}

static uint64_t sp_of(size_t loop)
{
	return STACK + loop * LOOP_BYTES;
}

static size_t parse_frames(const struct pairing_case *test, struct script_frame *frames)
{
	size_t count = 0;

	for (const char *at = test->frames; *at; at++) {
		if (count && isdigit(*at)) {
			frames[count - 1].stack_address = sp_of((size_t)(*at - '0')) + 8;
			continue;
		}
		frames[count++] = (struct script_frame){
			.code_key = (uint8_t)*at,
			.detail = detail_of(*at) |
				  (test->has_other_threads ? 0 : PERL_DETAIL_ONLY_THREAD),
			.is_entry = *at != 's',
		};
	}
	return count;
}

static void check_case(const struct pairing_case *test)
{
	struct user_frame natives[MAX_FRAMES];
	struct script_frame walked[MAX_FRAMES] = { 0 }, frames[MAX_FRAMES];
	struct perl_loops loops = { .count = strlen(test->loops) };
	enum truncation truncation = test->is_cut ? TRUNCATION_STACK_CAP : TRUNCATION_NONE;
	struct user_stack_trace native = { natives, loops.count, .truncation = truncation };
	const struct script_stack script = { SCRIPT_WALK_WHOLE, .frames = walked,
					     .frame_count = parse_frames(test, walked) };
	char got[2 * MAX_FRAMES + 1] = "";

	for (size_t i = 0; i < loops.count; i++) {
		natives[i] = (struct user_frame){ .sp = sp_of(i) };
		loops.items[i] = (struct perl_loop){ i, sp_of(i + 1), detail_of(test->loops[i]) };
	}
	memcpy(frames, walked, sizeof(frames));

	size_t count = perl_pair(&loops, &script, frames, &native);
	for (size_t i = 0, len = 0; i < count; i++) {
		uint64_t loop = (frames[i].stack_address - STACK) / LOOP_BYTES;

		got[len++] = (char)frames[i].code_key;
		if (frames[i].is_entry)
			got[len++] = "0123456789."[MIN(loop, 10)];
	}
	if (strcmp(got, test->want) != 0 ||
	    native.truncation != (test->is_unplaced ? TRUNCATION_RUNTIME : truncation))
		fail_msg("%s: got %s, truncated as %d", test->name, got, native.truncation);
}

static void runs_find_their_loops(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_case(&cases[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(runs_find_their_loops) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
