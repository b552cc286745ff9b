#include "format/summary_json.h"

#include <jansson.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "unit.h"

static json_t *write_and_read(struct summary *summary)
{
	AUTO(free) char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	summary_json_write(summary, out);
	fclose(out);
	summary_done(summary);

	json_t *root = json_loads(text, 0, NULL);
	assert_non_null(root);
	return root;
}

static void assert_member(const json_t *object, const char *key, const char *want)
{
	AUTO(free)
	char *text = json_dumps(json_object_get(object, key), JSON_COMPACT | JSON_ENCODE_ANY);

	assert_non_null(text);
	assert_string_equal(text, want);
}

static void has_the_documented_shape(void **state)
{
	struct summary summary = {
		.event = xstrdup("cpu-clock"),
		.frequency_hz = 99,
		.duration_ns = 1500000000,
		.samples = { .taken = 9,
			     .lost[LOSS_RING_FULL] = 2,
			     .truncated[TRUNCATION_NO_CFI] = 3 },
		.self = { 250000000, 4096 },
		.withheld = { .steal_ns = 500000000, .host_cpu_ns = 2000000000 },
	};
	struct summary_process process = { .pid = 41, .comm = xstrdup("\"a\xff"), .samples = 7 };

	vector_push(&summary.events_tried, (struct summary_attempt){ xstrdup("e"), xstrdup("ok") });
	summary_add_process(&summary, process);
	summary_add_exit(&summary, 77, "job", W_EXITCODE(3, 0), NULL, NULL);
	summary_add_exit(&summary, 78, "job", SIGSEGV | WCOREFLAG, "/hs_err_pid1.log", NULL);

	json_t *root = write_and_read(&summary), *samples = json_object_get(root, "samples");

	assert_member(root, "format_version", "1");
	assert_member(root, "event", "\"cpu-clock\"");
	assert_member(root, "frequency_hz", "99");
	assert_member(root, "period", "null");
	assert_member(root, "duration_s", "1.5");
	assert_member(root, "events_tried", "[{\"event\":\"e\",\"result\":\"ok\"}]");
	assert_member(samples, "taken", "9");
	assert_member(json_object_get(samples, "lost"), "ring_full", "2");
	assert_member(json_object_get(samples, "truncated"), "no_cfi", "3");
	assert_member(root, "processes",
		      "[{\"pid\":41,\"comm\":\"\\\"a?\",\"exe\":null,\"build_id\":null,"
		      "\"runtime\":null,\"runtime_version\":null,"
		      "\"container\":null,\"container_name\":null,"
		      "\"image\":null,\"namespace\":null,\"pod\":null,\"samples\":7}]");
	assert_member(root, "exits",
		      "[{\"pid\":77,\"comm\":\"job\",\"code\":3},"
		      "{\"pid\":78,\"comm\":\"job\",\"signal\":\"SIGSEGV\","
		      "\"hs_err\":\"/hs_err_pid1.log\"}]");
	assert_member(root, "over_quota", "null");
	assert_member(root, "steal_s", "0.5");
	assert_member(root, "steal_share", "0.25");
	assert_member(root, "self", "{\"cpu_s\":0.25,\"peak_memory_bytes\":4096}");
	json_decref(root);
}

static void empty_lists_are_there(void **state)
{
	json_t *root = write_and_read(&(struct summary){ 0 });

	assert_member(root, "processes", "[]");
	assert_member(root, "exits", "[]");
	json_decref(root);
}

static void time_over_quota_is_a_kind_of_wait(void **state)
{
	json_t *root = write_and_read(&(struct summary){ .quantity = QUANTITY_OFF_CPU_TIME,
							 .time.over_quota_us = 1500000 });

	assert_member(json_object_get(root, "time"), "over_quota_s", "1.5");
	assert_member(root, "throttled_s", "0.0");
	json_decref(root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(has_the_documented_shape),
		cmocka_unit_test(time_over_quota_is_a_kind_of_wait),
		cmocka_unit_test(empty_lists_are_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
