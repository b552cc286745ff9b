/* A command line, which names an app; a list of cgroups; and a time as a client may write it. */
#include "runtime/app_name.h"

#include "../fuzz.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "proc/membership.h"
#include "store/when.h"

#define NOW_US UINT64_C(1800000000000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const executables[] = { "python3", "java",	"node",
						   "perl",    "dotnet", "redis" };
	const struct when_context context = { NOW_US, .data = { NOW_US - 200000000000, NOW_US } };
	AUTO(free) char *text = memcpy(xzalloc(size + 1), data, size);
	char name[APP_NAME_SIZE];
	struct when when;
	uint64_t us;

	for (size_t i = 0; i < ARRAY_SIZE(executables); i++) {
		app_name_of(executables[i], executables[i], text, size, name);
		FUZZ_CHECK(name[0] && strnlen(name, sizeof(name)) < sizeof(name));
	}
	if (when_parse(text, &when, NULL) == 0 && when_resolve(&when, &context, &us, NULL) == 0)
		fuzz_touch_string(when_describe(us).text);

	struct membership membership = membership_parse(text);
	FUZZ_CHECK(!membership.unit || strstr(membership.cgroup, membership.unit));
	membership_done(&membership);
	return 0;
}
