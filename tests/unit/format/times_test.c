#include "format/times.h"

#include "profile/counts.h"
#include "profile/excerpt.h"
#include "unit.h"

#define START_US UINT64_C(1700000000000000)
#define LENGTH_US UINT64_C(60000000)
#define STACKS 40

static struct profile *stacks_without_times(size_t max_bytes)
{
	struct profile *profile = profile_new(max_bytes);

	profile_set_info(profile, &(struct profile_info){ .start_unix_ns = START_US * 1000,
							  .duration_ns = LENGTH_US * 1000 });
	return profile;
}

static uint32_t add_count(struct profile *profile, uint32_t line, uint64_t count)
{
	uint32_t frame_id = profile_intern_frame(profile, (struct frame){ "f", .line = line });

	return profile_add_stack(profile,
				 (struct stack){ frame_path_over(&frame_id), 1, .count = count });
}

/* Samples, single waits and sums of waits. */
static struct profile *random_profile(size_t max_bytes, size_t moments, uint64_t *seed)
{
	struct profile *profile = stacks_without_times(max_bytes);

	for (size_t i = 0; i < moments; i++) {
		uint64_t kind = next_random(seed) % 3, length_us = 1 + next_random(seed) % 300000;
		struct moment moment = { .start_us = START_US +
						     next_random(seed) % (LENGTH_US - length_us),
					 .span_us = kind ? length_us : 0,
					 .value = kind == 1 ? length_us : 1 + kind * 77,
					 .longest_us = kind == 1 ? length_us : kind,
					 .waits = (uint32_t)kind,
					 .tid = (uint32_t)(next_random(seed) % 4) };

		moment.stack_id =
			add_count(profile, (uint32_t)(next_random(seed) % STACKS), moment.value);
		profile_add_moment(profile, moment);
	}
	return profile;
}

static bool unpack_into(struct profile *copy, const struct profile *profile, uint64_t more)
{
	struct frame_ids numbers = { 0 };
	struct packed_times packed;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		vector_push(&numbers, add_count(copy, id, profile_stack(profile, id).count + more));
	times_pack(profile, numbers.items, &packed);

	struct stored_times stored = { .count = packed.count, .tick_us = packed.tick_us };
	for (size_t i = 0; i < TIMES_COLUMN_COUNT; i++)
		stored.columns[i] = cursor_over(packed.columns[i].items, packed.columns[i].count);

	bool is_sound = times_unpack(stored, &numbers, copy);
	packed_times_done(&packed);
	vector_done(&numbers);
	return is_sound;
}

static void moments_come_back_to_within_a_tick(void **state)
{
	uint64_t seed = 1;
	AUTO(profile_free) struct profile *profile = random_profile(GIB, 5000, &seed);
	AUTO(profile_free) struct profile *copy = stacks_without_times(GIB);

	assert_true(unpack_into(copy, profile, 0));
	assert_int_equal(profile_timeline(copy)->count, 5000);
	for (size_t i = 0; i < 5000; i++) {
		struct moment was = profile_timeline(profile)->items[i],
			      is = profile_timeline(copy)->items[i];

		assert_in_range(is.start_us, was.start_us - 99, was.start_us);
		assert_true(is.span_us == was.span_us && is.value == was.value &&
			    is.longest_us == was.longest_us && is.waits == was.waits &&
			    is.stack_id == was.stack_id && is.tid == was.tid);
	}
}

static void times_that_do_not_add_up_to_the_counts_are_dropped(void **state)
{
	uint64_t seed = 2;
	AUTO(profile_free) struct profile *profile = random_profile(GIB, 100, &seed);
	AUTO(profile_free) struct profile *copy = stacks_without_times(GIB);

	assert_false(unpack_into(copy, profile, 1));
	assert_false(profile_has_times(copy));
}

static uint64_t waits_in(const struct profile *profile)
{
	uint64_t waits = 0;

	vector_for_each(moment, profile_timeline(profile))
		waits += moment->waits;
	return waits;
}

static void parts_add_up_to_the_whole_however_coarse_the_times(void **state)
{
	static const struct selector everyone;

	for (size_t max_bytes = 256 * KIB; max_bytes <= 64 * MIB; max_bytes *= 16) {
		uint64_t seed = max_bytes, sum = 0, from_us = 0;
		AUTO(profile_free)
		struct profile *profile = random_profile(max_bytes, 50000, &seed);
		const struct timeline *timeline = profile_timeline(profile);

		assert_true(timeline->count * sizeof(struct moment) <= max_bytes / 4);
		assert_true((timeline->count < 50000) == (timeline->grain_us != 0));
		assert_in_range(waits_in(profile), 45000, 55000);
		while (from_us < START_US + LENGTH_US) {
			uint64_t until_us =
				MAX(from_us, START_US) + 1 + next_random(&seed) % (LENGTH_US / 10);
			AUTO(profile_free)
			struct profile *part = excerpt_of(
				&(struct excerpt){ { from_us, until_us }, .selector = &everyone },
				profile);

			sum += counts_total(part);
			from_us = until_us;
		}
		assert_int_equal(sum, counts_total(profile));
	}
}

static void a_long_wait_is_found_in_a_group_of_short_ones(void **state)
{
	static const struct selector everyone;
	const struct excerpt excerpt = { TIME_RANGE_ALL, &everyone, .min_wait_us = 5000 };
	AUTO(profile_free) struct profile *profile = stacks_without_times(SIZE_MAX);

	profile_add_moment(profile, (struct moment){ START_US, 100000, 90000, 8000, .waits = 1500,
						     .stack_id = add_count(profile, 1, 90000) });

	AUTO(profile_free) struct profile *found = excerpt_of(&excerpt, profile);
	assert_int_equal(counts_total(found), 8000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_wait_is_found_in_a_group_of_short_ones),
		cmocka_unit_test(moments_come_back_to_within_a_tick),
		cmocka_unit_test(times_that_do_not_add_up_to_the_counts_are_dropped),
		cmocka_unit_test(parts_add_up_to_the_whole_however_coarse_the_times),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
