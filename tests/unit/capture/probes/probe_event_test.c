#include "capture/probes/probe_event.h"

#include <string.h>
#include <sys/syscall.h>

#include "unit.h"

static const struct {
	const char *name, *target;
	enum probe_kind kind;
	uint32_t number;
} cases[] = {
	{ "page-faults", NULL, PROBE_NONE, 0 },
	{ "cycles:u", NULL, PROBE_NONE, 0 },
	{ "syscall:fsync", "fsync", PROBE_SYSCALL, SYS_fsync },
	{ "syscall:451", "451", PROBE_SYSCALL, 451 },
	{ "syscalls:sys_enter_newuname", "newuname", PROBE_SYSCALL, SYS_uname },
	{ "block:block_rq_issue", "block_rq_issue", PROBE_TRACEPOINT, 0 },
	{ "kprobe:vfs_read", "vfs_read", PROBE_KPROBE, 0 },
	{ "uprobe:/opt/db:db::scan", "db::scan", PROBE_UPROBE, 0 },
};

static void tells_the_forms_apart(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe_event event;

		if (probe_event_parse(cases[i].name, &event, NULL) < 0 ||
		    event.kind != cases[i].kind || event.syscall_number != cases[i].number ||
		    strcmp(event.target ?: "", cases[i].target ?: "") != 0)
			fail_msg("%s", cases[i].name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(tells_the_forms_apart) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
