#include "proc/membership.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "unit.h"

static void the_cgroup_and_unit_are_found(void **state)
{
	static const char *const cases[][3] = {
		{ "0::/system.slice/shop.service", "/system.slice/shop.service", "shop.service" },
		{ "0::/../../system.slice/a:b.service/main", "/system.slice/a:b.service/main",
		  "a:b.service" },
		{ "0::/user.slice/user@7.service/app.slice/x.scope",
		  "/user.slice/user@7.service/app.slice/x.scope", "x.scope" },
		{ "4:cpu:/other\n1:name=systemd:/cron.service\n0::/", "/cron.service",
		  "cron.service" },
		{ "4:memory:/docker/1\n3:cpu:/", "/docker/1", "" },
		{ "0::/..", "/", "" },
		{ "nonsense", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(free) char *text = xstrdup(cases[i][0]);
		struct membership membership = membership_parse(text);

		assert_string_equal(membership.cgroup ?: "", cases[i][1]);
		assert_string_equal(membership.unit ?: "", cases[i][2]);
		membership_done(&membership);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_cgroup_and_unit_are_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
