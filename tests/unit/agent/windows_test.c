#include "agent/windows.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "profile/counts.h"
#include "unit.h"

DEFINE_AUTO(struct windows *, windows_free)

static void keep(void *context, struct profile *profile)
{
	*(struct profile **)context = profile;
}

/* A second's slice, with one stack of a name of its own. */
static void add(struct windows *windows, uint64_t cut_ns, uint64_t count)
{
	struct slice slice = { profile_new(SIZE_MAX),
			       { .taken = count, .written = count, .complete = count },
			       cut_ns };
	AUTO(free) char *name = xasprintf("function_%0900d", (int)count);
	uint32_t id = profile_intern_frame(slice.profile,
					   (struct frame){ .name = name, .kind = FRAME_NATIVE });

	profile_add_stack(
		slice.profile,
		(struct stack){ .frames = frame_path_over(&id), .depth = 1, .count = count });
	profile_set_info(slice.profile, &(struct profile_info){ .start_unix_ns = cut_ns - NS_PER_S,
								.duration_ns = NS_PER_S });
	windows_add(windows, &(struct slice){ 0 }, &slice);
	slice_done(&slice);
}

static void a_window_has_just_the_slices_within_it(void **state)
{
	AUTO(close) int wake_fd = eventfd(0, EFD_CLOEXEC);
	AUTO(windows_free) struct windows *windows = windows_new(wake_fd, MIB);
	AUTO(profile_free) struct profile *profile = NULL;

	windows_open(windows, 2 * NS_PER_S, keep, &profile);
	uint64_t start_ns = windows_next_cut_ns(windows);
	for (int i = -1; i <= 3; i++)
		add(windows, start_ns + i * NS_PER_S, 1U << (i + 1));

	assert_int_equal(counts_total(profile), 4 + 8);
	assert_int_equal(profile_info(profile)->taken, 4 + 8);
	assert_int_equal(profile_info(profile)->start_unix_ns, start_ns);
	assert_int_equal(profile_info(profile)->duration_ns, 2 * NS_PER_S);
	assert_int_equal(windows_next_cut_ns(windows), UINT64_MAX);
}

static void a_full_window_keeps_its_size_and_its_total(void **state)
{
	AUTO(close) int wake_fd = eventfd(0, EFD_CLOEXEC);
	AUTO(windows_free) struct windows *windows = windows_new(wake_fd, MIB);
	AUTO(profile_free) struct profile *profile = NULL;

	windows_open(windows, 3600 * NS_PER_S, keep, &profile);
	for (int i = 0; i <= 4000; i++)
		add(windows, clock_now_ns(), i);
	windows_close(windows);

	assert_int_equal(counts_total(profile), 4000 * 4001 / 2);
	assert_in_range(profile_info(profile)->complete, 1, counts_total(profile) / 2);
	assert_true(profile_memory_bytes(profile) < 2 * MIB);
}

static void windows_are_few_and_can_be_cancelled(void **state)
{
	AUTO(close) int wake_fd = eventfd(0, EFD_CLOEXEC);
	AUTO(windows_free) struct windows *windows = windows_new(wake_fd, MIB);
	struct profile *profile = NULL;
	int64_t id = 0;

	for (int i = 0; i < WINDOWS_MAX_OPEN; i++)
		id = windows_open(windows, NS_PER_S, keep, &profile);
	assert_int_equal(windows_open(windows, NS_PER_S, keep, &profile), -EBUSY);
	assert_true(windows_cancel(windows, id));
	assert_true(windows_open(windows, NS_PER_S, keep, &profile) > id);
	assert_false(windows_cancel(windows, id));
	windows_close(windows);
	assert_int_equal(windows_open(windows, NS_PER_S, keep, &profile), -ESHUTDOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_window_has_just_the_slices_within_it),
		cmocka_unit_test(a_full_window_keeps_its_size_and_its_total),
		cmocka_unit_test(windows_are_few_and_can_be_cancelled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
