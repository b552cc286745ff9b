/* The caches give the rule that the file does, also once they have overflowed. */
#include "unwind/rule_cache.h"

#include "binary/fixture.h"

#define DISTINCT_RULES 40000
#define DISTINCT_ROWS 1000
#define SITES_PER_FUNCTION 20

/* At the Nth byte, the CFA is 8 N above sp. Each function also has these directives. */
static struct binary *assemble(int sites, const char *directives)
{
	AUTO(free)
	char *source = xasprintf(".globl _start\n_start: hlt\nsites: .set n, 0\n.rept %d\n"
				 ".cfi_startproc\n%s\n"
				 ".rept %d\n.cfi_def_cfa_offset 8 * n\nnop\n.set n, n + 1\n.endr\n"
				 ".cfi_endproc\n.endr\n",
				 sites / SITES_PER_FUNCTION, directives, SITES_PER_FUNCTION);

	scratch_write("a.s", source);
	run_command("gcc -nostdlib -static a.s -o a");
	return fixture_open("a");
}

static void more_distinct_rules_than_are_kept(void **state)
{
	AUTO(binary_free) struct binary *binary = assemble(DISTINCT_RULES, "");
	uint64_t start = fixture_symbol("a", "sites");
	struct rule_cache rules;

	rule_cache_init(&rules);
	for (int turn = 0; turn < 2 * DISTINCT_RULES; turn++) {
		int n = turn % DISTINCT_RULES;
		struct code_site site = { binary, start + n, false };

		for (int again = 0; again < 2; again++) {
			uint64_t misses = rules.miss_count;
			const struct site_rule *rule =
				rule_cache_rule(&rules, &architecture_x86_64, site);

			assert_int_equal(rule->kind, RULE_COMPACT);
			assert_int_equal(rule->compact.cfa_offset, 8 * n);
			assert_true(!again || rules.miss_count == misses);
		}
	}
	assert_in_range(intern_count(&rules.rules), 1, DISTINCT_RULES / 2);
	rule_cache_done(&rules);
}

static void more_rows_than_are_kept(void **state)
{
	AUTO(binary_free)
	struct binary *binary = assemble(DISTINCT_ROWS, ".cfi_register rbx, rax");
	uint64_t start = fixture_symbol("a", "sites");
	struct rule_cache rules;

	rule_cache_init(&rules);
	/* Forwards and then backwards, to come back to rows whose places were just reused. */
	for (int turn = 0; turn < 2 * DISTINCT_ROWS; turn++) {
		int n = MIN(turn, 2 * DISTINCT_ROWS - 1 - turn);
		const struct cfi_row *row =
			rule_cache_row(&rules, &architecture_x86_64,
				       (struct code_site){ binary, start + n, false });

		assert_non_null(row);
		assert_int_equal(row->cfa.offset, 8 * n);
	}
	assert_in_range(rules.miss_count, DISTINCT_ROWS + 1, 2 * DISTINCT_ROWS - 100);
	rule_cache_done(&rules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(more_distinct_rules_than_are_kept),
		SCRATCH_TEST(more_rows_than_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
