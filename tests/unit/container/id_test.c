#include "container/id.h"

#include <string.h>

#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct {
	const char *cgroup;
	bool is_container;
} cases[] = {
	{ ID, true },
	{ "docker-" ID ".scope", true },
	{ "cri-containerd-" ID ".scope", true },
	{ "crio-" ID ".scope", true },
	{ "crio-" ID, true },
	{ "libpod-" ID ".scope", true },
	{ "kubepods-pod1.slice:cri-containerd:" ID, true },
	{ "libpod-conmon-" ID ".scope", false },
	{ "crio-conmon-" ID ".scope", false },
	{ "0" ID, false },
	{ "docker-" ID ".mount", false },
	{ "kubepods-besteffort-pod01234567_0123_0123_0123_0123456789ab.slice", false },
	{ ".scope", false },
	{ "", false },
};

static void finds_the_id(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char id[CONTAINER_ID_SIZE] = "";

		if (container_id_of_cgroup(cases[i].cgroup, id) != cases[i].is_container)
			fail_msg("%s", cases[i].cgroup);
		assert_string_equal(id, cases[i].is_container ? ID : "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(finds_the_id) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
