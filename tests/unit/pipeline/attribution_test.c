/* The container is made up, so it never gets a name. */
#include "pipeline/attribution.h"

#include <string.h>

#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

struct rig {
	struct selector filter;
	struct account account;
	struct summary_time time;
	struct attribution *attribution;
	struct profile *profile;
	unsigned int exclusions;
};

static void count_exclusion(void *context, const char *name)
{
	((struct rig *)context)->exclusions++;
}

static struct rig *start(void **state, const char *keys, const char *const *container)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	if (container)
		selector_add(&rig->filter, SELECT_CONTAINER, *container, NULL);

	struct attribution_options options = {
		.filter = rig->filter,
		.source = { .context = rig, .exclude_cgroup = count_exclusion },
		.time = &rig->time,
	};

	assert_int_equal(grouping_parse(keys, &options.grouping, &(struct error){ 0 }), 0);
	rig->attribution = attribution_new(&options, &rig->account);
	rig->profile = profile_new(MIB);
	return rig;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	attribution_free(rig->attribution);
	selector_done(&rig->filter);
	profile_free(rig->profile);
	free(rig);
	return 0;
}

static struct traced_sample sample_in(const char *id)
{
	struct traced_sample sample = {
		.origin.comm = "app", .count = 1, .value = 10, .quality.truncation = TRUNCATION_NONE
	};

	snprintf(sample.origin.container_id, CONTAINER_ID_SIZE, "%s", id);
	return sample;
}

/* Returns whether it was admitted. */
static bool add(struct rig *rig, struct traced_sample sample)
{
	uint32_t id = profile_intern_frame(rig->profile, (struct frame){ .name = "work" });

	sample.frames = (struct frame_ids){ &id, 1, 1 };
	if (!attribution_admits(rig->attribution, &sample, "its cgroup"))
		return false;
	attribution_add(rig->attribution, rig->profile, &sample);
	return true;
}

static void assert_stack(const struct profile *profile, uint32_t id, const char *want)
{
	struct stack stack = profile_stack(profile, id);
	char text[256] = "";

	for (size_t i = 0; i < stack.depth; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s;",
			 profile_frame(profile, frame_path_at(stack.frames, i)).name);
	assert_string_equal(text, want);
}

static void a_sample_enters_the_profile_the_account_and_the_times(void **state)
{
	struct rig *rig = start(state, "comm", NULL);
	struct traced_sample sleep = sample_in("");

	sleep.activity = ACTIVITY_SLEEP;
	sleep.quality.truncation = TRUNCATION_NO_CFI;
	add(rig, sample_in(ID));
	add(rig, sleep);

	assert_stack(rig->profile, 0, "app;work;");
	assert_stack(rig->profile, 1, "app;work;[sleep];");
	assert_int_equal(rig->account.written, 2);
	assert_int_equal(rig->account.complete, 1);
	assert_int_equal(rig->account.truncated[TRUNCATION_NO_CFI], 1);
	assert_int_equal(rig->time.on_cpu_us, 10);
	assert_int_equal(rig->time.sleep_us, 10);
}

static void a_stack_waits_for_its_containers_name_but_not_past_the_end(void **state)
{
	struct rig *rig = start(state, "container", NULL);

	add(rig, sample_in(ID));
	attribution_tidy(rig->attribution, rig->profile, 0);
	assert_int_equal(rig->account.written, 0);

	attribution_flush(rig->attribution, rig->profile, NULL);
	assert_int_equal(rig->account.written, 1);
	assert_stack(rig->profile, 0, "0123456789ab;work;");
}

static void a_filter_by_id_needs_no_name(void **state)
{
	static const char *const wanted[] = { ID };
	struct rig *rig = start(state, "comm", wanted);

	assert_false(add(rig, sample_in("")));
	assert_int_equal(rig->exclusions, 1);
	add(rig, sample_in(ID));
	add(rig, sample_in(OTHER_ID));
	attribution_flush(rig->attribution, rig->profile, NULL);

	assert_int_equal(rig->account.written, 1);
	assert_int_equal(attribution_filtered_samples(rig->attribution), 2);
	assert_true(attribution_wants(rig->attribution, ID));
	assert_false(attribution_wants(rig->attribution, OTHER_ID));
}

static void what_a_filter_cannot_judge_moves_on_and_is_at_last_lost(void **state)
{
	static const char *const wanted[] = { "shop" };
	struct rig *rig = start(state, "comm", wanted);
	AUTO(profile_free) struct profile *next = profile_new(MIB);

	assert_true(add(rig, sample_in(ID)));
	attribution_flush(rig->attribution, rig->profile, next);
	assert_int_equal(rig->account.lost[LOSS_LATE_NAME], 0);

	attribution_flush(rig->attribution, next, NULL);
	assert_int_equal(rig->account.lost[LOSS_LATE_NAME], 1);
	assert_int_equal(rig->time.lost_us, 10);
	assert_int_equal(profile_stack_count(rig->profile) + profile_stack_count(next), 0);
}

#define TEST(function) cmocka_unit_test_teardown(function, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_sample_enters_the_profile_the_account_and_the_times),
		TEST(a_stack_waits_for_its_containers_name_but_not_past_the_end),
		TEST(a_filter_by_id_needs_no_name),
		TEST(what_a_filter_cannot_judge_moves_on_and_is_at_last_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
