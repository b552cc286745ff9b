#include "profile/selector.h"

#include "unit.h"

static const struct identity nobody;
static const struct identity in_pod = {
	.container_id = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
	.container = "k8s_app",
	.pod_namespace = "shop",
	.pod = "web-1",
	.pod_container = "app",
};
static const struct identity plain = { .container_id = "db",
				       .container = "cache",
				       .comm = "redis" };
static const struct identity service = {
	.pid = 41,
	.comm = "a-very-long-nam",
	.app = "shop.py",
	.unit = "shop@[1].service",
	.cgroup = "/system.slice/shop.service",
	.host = "web1",
};

static const struct {
	const struct identity *subject;
	const char *patterns[SELECTOR_KIND_COUNT];
	bool passes;
} cases[] = {
	{ &nobody, { NULL }, true },
	{ &nobody, { [SELECT_POD] = "*" }, false },
	{ &plain, { [SELECT_POD] = "*" }, false },
	{ &plain, { [SELECT_CONTAINER] = "cache" }, true },
	{ &plain, { [SELECT_CONTAINER] = "db" }, false },
	{ &plain, { [SELECT_APP] = "redis" }, true },
	{ &plain, { [SELECT_UNIT] = "*" }, false },
	{ &in_pod, { [SELECT_CONTAINER] = "app" }, true },
	{ &in_pod, { [SELECT_CONTAINER] = "ap" }, false },
	{ &in_pod, { [SELECT_CONTAINER] = "0123456789ab" }, true },
	{ &in_pod, { [SELECT_CONTAINER] = "containerd://0123456789abcdef" }, true },
	{ &in_pod, { [SELECT_POD] = "web-*" }, true },
	{ &in_pod, { [SELECT_POD] = "shop*" }, false },
	{ &in_pod, { [SELECT_POD] = "shop/*" }, true },
	{ &in_pod, { [SELECT_POD] = "staging/web-1" }, false },
	{ &in_pod, { [SELECT_CONTAINER] = "app", [SELECT_POD] = "web-?" }, true },
	{ &in_pod, { [SELECT_CONTAINER] = "proxy", [SELECT_POD] = "web-?" }, false },
	{ &service, { [SELECT_PID] = "7,41" }, true },
	{ &service, { [SELECT_PID] = "4" }, false },
	{ &service, { [SELECT_COMM] = "a-very-long-name" }, true },
	{ &service, { [SELECT_APP] = "shop*", [SELECT_HOST] = "web?" }, true },
	{ &service, { [SELECT_APP] = "shop*", [SELECT_HOST] = "db?" }, false },
	{ &service, { [SELECT_APP] = "a-very*" }, false },
	{ &service, { [SELECT_UNIT] = "shop@[1]" }, true },
	{ &service, { [SELECT_UNIT] = "shop" }, false },
	{ &service, { [SELECT_CGROUP] = "/sys/fs/cgroup/system.slice/" }, true },
	{ &service, { [SELECT_CGROUP] = "/" }, true },
	{ &service, { [SELECT_CGROUP] = "/system" }, false },
};

static void filters_match(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct selector selector = { 0 };

		for (enum selector_kind kind = 0; kind < SELECTOR_KIND_COUNT; kind++) {
			if (cases[i].patterns[kind])
				assert_int_equal(selector_add(&selector, kind,
							      cases[i].patterns[kind], NULL),
						 0);
		}
		if (selector_passes(&selector, cases[i].subject) != cases[i].passes)
			fail_msg("case %zu", i);
		selector_done(&selector);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(filters_match) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
