#include "capture/bpf/stack_gaps.h"

#include "unit.h"

#define TID 7
#define GAP(from, to) .gaps = { { from, to, (to) + 8, 1 } }, .gap_count = 1

/* Each lesson comes after one of a gap from 100 to 200. */
static const struct {
	const char *name;
	pid_t tid;
	struct stack_lesson lesson;
	uint64_t starts[2];
} cases[] = {
	{ "another frame is added", TID, { GAP(300, 400) }, { 300, 100 } },
	{ "one in its place replaces it", TID, { GAP(150, 400) }, { 150, 0 } },
	{ "a walk that needed its inside ends it", TID, { .missed_address = 199 }, { 0, 0 } },
	{ "a walk that failed elsewhere does not", TID, { .missed_address = 200 }, { 100, 0 } },
	{ "another thread takes the slot", TID + 1, { GAP(300, 400) }, { 300, 0 } },
	{ "but only if it has a gap", TID + 1, { .missed_address = 150 }, { 100, 0 } },
};

static void lessons(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct thread_gaps known = { 0 };

		stack_gaps_learn(&known, TID, &(struct stack_lesson){ GAP(100, 200) });
		stack_gaps_learn(&known, cases[i].tid, &cases[i].lesson);
		if (known.gaps[0].start != cases[i].starts[0] ||
		    known.gaps[1].start != cases[i].starts[1])
			fail_msg("%s", cases[i].name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(lessons) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
