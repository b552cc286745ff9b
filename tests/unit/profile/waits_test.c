#include "profile/waits.h"

#include <string.h>

#include "format/firefox/firefox.h"
#include "format/overview/idle_threads.h"
#include "profile/copy.h"
#include "unit.h"

static struct profile *new_profile(enum quantity quantity, size_t max_bytes)
{
	struct profile *profile = profile_new(max_bytes);
	struct profile_info info = { .start_unix_ns = PROFILE_FIRST_DATE_NS,
				     .duration_ns = 1000000 };

	waits_describe(&info, quantity);
	profile_set_info(profile, &info);
	return profile;
}

/* Of a millisecond. */
static struct stack add(struct profile *profile, const char *text)
{
	AUTO(free) char *copy = xstrdup(text);
	uint32_t ids[16];
	size_t depth = 0;

	for (char *rest = copy; rest; depth++) {
		const char *name = strsep(&rest, ";");

		ids[depth] = profile_intern_frame(
			profile, (struct frame){ name, .kind = name[0] == '[' ? FRAME_MARKER
									      : FRAME_NATIVE });
	}
	return profile_stack(profile,
			     profile_add_stack(profile, (struct stack){ frame_path_over(ids), depth,
									.count = 1000 }));
}

static void assert_frames(const struct profile *profile, struct stack stack, const char *want)
{
	char text[256] = "";

	for (size_t i = 0; i < stack.depth; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s", i ? ";" : "",
			 profile_frame(profile, frame_path_at(stack.frames, i)).name);
	assert_string_equal(text, want);
}

static void stacks_split_at_their_waker(void **state)
{
	static const struct {
		const char *stack, *own, *waker;
		enum marker wait;
	} cases[] = {
		{ "a;f", "a;f", "", MARKER_NONE },
		{ "a;f;[throttled]", "a;f;[throttled]", "", MARKER_THROTTLED },
		{ "[runnable];f;a", "[runnable];f;a", "", MARKER_RUNNABLE },
		{ "a;[sleep];[woken by];t;g", "a;[sleep]", "t;g", MARKER_SLEEP },
		{ "g;t;[woken by];[io-wait];a", "[io-wait];a", "g;t", MARKER_IO_WAIT },
		{ "a;[io-wait];[woken by];[sleep]", "a;[io-wait]", "[sleep]", MARKER_IO_WAIT },
		{ "a;[sleep];[woken by]", "a;[sleep]", "", MARKER_SLEEP },
		{ "[woken by];f;[sleep]", "[woken by];f;[sleep]", "", MARKER_SLEEP },
		{ "a;[sleep];f", "a;[sleep];f", "", MARKER_NONE },
	};
	AUTO(profile_free) struct profile *profile = new_profile(QUANTITY_OFF_CPU_TIME, MIB);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stack_halves halves = waits_split(profile, add(profile, cases[i].stack));

		assert_frames(profile, halves.own, cases[i].own);
		assert_frames(profile, halves.waker, cases[i].waker);
		assert_int_equal(halves.wait, cases[i].wait);
	}
}

static void a_path_is_cut_in_its_head_or_in_its_tail(void **state)
{
	const struct frame_path path = { (uint32_t[]){ 2, 3, 4 }, (uint32_t[]){ 0, 1 }, 2 };

	for (size_t first = 0; first < 5; first++) {
		for (size_t i = first; i < 5; i++)
			assert_int_equal(frame_path_at(frame_path_from(path, first), i - first), i);
	}
}

static void a_full_profile_keeps_the_kind_of_a_woken_wait(void **state)
{
	AUTO(profile_free) struct profile *from = new_profile(QUANTITY_OFF_CPU_TIME, MIB);
	AUTO(profile_free) struct profile *to = new_profile(QUANTITY_OFF_CPU_TIME, 0);
	struct stack stack = add(from, "a;f;[io-wait];[woken by];t;g");
	struct copier copier;

	add(to, "b");
	copier_init(&copier, to, from);
	copier.keeps_limit = true;
	assert_false(copier_add(&copier, stack));
	copier_done(&copier);
	assert_frames(to, profile_stack(to, 1), "[truncated];[io-wait]");
}

/* Each of its two threads sleeps throughout, and one is woken at the end. */
static struct profile *two_sleepers(void)
{
	static const char *const stacks[] = { "a;[sleep];[woken by];t;g", "a;[sleep]" };
	struct profile *profile = new_profile(QUANTITY_OFF_CPU_TIME, MIB);

	for (uint32_t i = 0; i < ARRAY_SIZE(stacks); i++)
		profile_add_moment(profile,
				   (struct moment){ .start_us = PROFILE_FIRST_DATE_NS / 1000,
						    .span_us = 1000,
						    .value = 1000,
						    .longest_us = 1000,
						    .waits = 1,
						    .stack_id = add(profile, stacks[i]).id,
						    .tid = i + 1 });
	return profile;
}

static void a_thread_that_was_woken_is_not_idle(void **state)
{
	AUTO(profile_free) struct profile *profile = two_sleepers();
	struct idle_threads idle = idle_threads_find(profile);

	assert_int_equal(idle.of_stack[0], 0);
	assert_int_equal(idle.of_stack[1], 1000);
	free(idle.of_stack);
}

static void firefox_names_a_woken_wait_by_its_kind(void **state)
{
	AUTO(profile_free) struct profile *profile = two_sleepers();
	AUTO(free) char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	firefox_write(profile, out);
	fclose(out);
	assert_non_null(
		strstr(text, "\"stringArray\":[\"a\",\"[sleep]\",\"[woken by]\",\"t\",\"g\"]"));
	assert_int_equal(strncmp(strstr(text, "\"markers\""), "\"markers\":{\"name\":[1]", 21), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_split_at_their_waker),
		cmocka_unit_test(a_path_is_cut_in_its_head_or_in_its_tail),
		cmocka_unit_test(a_full_profile_keeps_the_kind_of_a_woken_wait),
		cmocka_unit_test(a_thread_that_was_woken_is_not_idle),
		cmocka_unit_test(firefox_names_a_woken_wait_by_its_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
