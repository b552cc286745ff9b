#include "pipeline/container_filter.h"

#include "unit.h"

static const struct container in_pod = {
	.id = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
	.names = { .name = "k8s_app",
		   .pod_namespace = "shop",
		   .pod = "web-1",
		   .pod_container = "app" },
};
static const struct container plain = { .id = "db", .names = { .name = "cache" } };

static const struct {
	const struct container *subject;
	const char *container, *pod;
	bool passes;
} cases[] = {
	{ NULL, NULL, NULL, true },
	{ NULL, NULL, "*", false },
	{ &plain, NULL, "*", false },
	{ &plain, "cache", NULL, true },
	{ &plain, "db", NULL, false },
	{ &in_pod, "app", NULL, true },
	{ &in_pod, "ap", NULL, false },
	{ &in_pod, "0123456789ab", NULL, true },
	{ &in_pod, "containerd://0123456789abcdef", NULL, true },
	{ &in_pod, NULL, "web-*", true },
	{ &in_pod, NULL, "shop*", false },
	{ &in_pod, NULL, "shop/*", true },
	{ &in_pod, NULL, "staging/web-1", false },
	{ &in_pod, "app", "web-?", true },
	{ &in_pod, "proxy", "web-?", false },
};

static void filters_match(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct container_filter filter = { &cases[i].container, !!cases[i].container,
							 &cases[i].pod, !!cases[i].pod };

		if (container_filter_passes(&filter, cases[i].subject) != cases[i].passes)
			fail_msg("case %zu", i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(filters_match) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
