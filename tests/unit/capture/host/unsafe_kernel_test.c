#include "capture/host/unsafe_kernel.h"

#include "unit.h"

static const struct {
	const char *release, *version;
	bool unsafe;
} cases[] = {
	{ "5.18.19", "#1 SMP", false },
	{ "5.19.0", "#1 SMP", true },
	{ "6.1.35", "#1 SMP", true },
	{ "6.1.36", "#1 SMP", false },
	{ "6.2.16", "#1 SMP", true },
	{ "6.3.9-arch1-1", "#1 SMP", true },
	{ "6.3.10", "#1 SMP", false },
	{ "7.0-rc1", "#1 SMP", false },
	{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true },
	{ "6.1.0-13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.55-1 (2023-09-29)", false },
	{ "5.10.0-28-arm64", "#1 SMP Debian 5.10.209-2 (2024-01-31)", false },
	{ "6.1.0-0.deb11.7-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.20-2~bpo11+1 (2023-04-23)",
	  true },
	{ "6.12.43+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.43-1 (2025-08-27)", false },
	/* Ubuntu hides the patch level, and its own release number must not be taken for one. */
	{ "5.15.0-91-generic", "#101-Ubuntu SMP Tue Nov 14 13:30:08 UTC 2023", false },
	{ "5.19.0-1025-aws", "#26~22.04.1-Ubuntu SMP Mon Apr 24 01:58:15 UTC 2023", true },
	{ "6.1.0-1036-oem", "#36-Ubuntu SMP PREEMPT_DYNAMIC", true },
	{ "6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC", true },
	{ "6.8.0-45-generic", "#45-Ubuntu SMP PREEMPT_DYNAMIC", false },
	/* RHEL */
	{ "4.18.0-553.el8_10.x86_64", "#1 SMP", false },
	{ "5.14.0-427.13.1.el9_4.x86_64", "#1 SMP PREEMPT_DYNAMIC", false },
	{ "6.12.0-55.9.1.el10_0.aarch64", "#1 SMP PREEMPT_DYNAMIC", false },
	/* Amazon Linux */
	{ "5.10.192-183.736.amzn2.x86_64", "#1 SMP", false },
	{ "6.1.19-30.43.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC", true },
	{ "6.1.34-59.116.amzn2023.aarch64", "#1 SMP", true },
	{ "6.1.38-59.109.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC", false },
};

static void judges_by_the_true_version(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (kernel_is_unsafe_for_user_reads(cases[i].release, cases[i].version) !=
		    cases[i].unsafe)
			fail_msg("%s %s", cases[i].release, cases[i].version);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(judges_by_the_true_version) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
