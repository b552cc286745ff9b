#include "recorder/description.h"

#include "format/pprof/pprof.h"
#include "format/pprof/read.h"
#include "profile/heap.h"
#include "profile/merge.h"
#include "unit.h"

static const int64_t kept[] = { 5, 5000, 2, 2000 }, freed[] = { 70, 9000, 0, 0 };

static void add_stack(struct profile *profile, const char *name, const int64_t *values)
{
	uint32_t id = profile_intern_frame(profile, (struct frame){ name, .kind = FRAME_NATIVE });

	profile_add_stack(profile,
			  (struct stack){ .frames = frame_path_over(&id),
					  .depth = 1,
					  .count = (uint64_t)values[HEAP_COLUMN_INUSE_SPACE],
					  .values = values });
}

static struct profile *stored_heap(const char *sample_index)
{
	const struct summary summary = {
		.quantity = QUANTITY_HEAP,
		.period = 4096,
		.samples = { .taken = 4, .written = 3, .complete = 3, .lost = { 1 } }
	};
	AUTO(profile_free) struct profile *recorded = profile_new(SIZE_MAX);
	struct profile *read = profile_new(SIZE_MAX);
	struct profile_info info = { 0 };
	AUTO(free) char *bytes = NULL;
	size_t len;
	FILE *out = open_memstream(&bytes, &len);

	heap_describe(&info);
	profile_set_info(recorded, &info);
	add_stack(recorded, "keep", kept);
	add_stack(recorded, "churn", freed);
	description_set(recorded, &summary, 0);
	pprof_write_plain(recorded, out);
	fclose(out);
	assert_int_equal(pprof_read((uint8_t *)bytes, len, len, sample_index, read, NULL), 0);
	return read;
}

static void a_heap_is_stored_unscaled_and_with_its_period(void **state)
{
	AUTO(profile_free) struct profile *heap = stored_heap(NULL);

	assert_int_equal(profile_info(heap)->counted.quantity, QUANTITY_HEAP);
	assert_string_equal(profile_info(heap)->spaced.type, "space");
	assert_int_equal((uint64_t)tally_sample_of(heap), 4096);
	assert_int_equal(profile_stack_count(heap), 2);
	assert_int_equal(profile_stack(heap, 0).count, 2000);
	assert_memory_equal(profile_stack(heap, 0).values, kept, sizeof(kept));
	assert_memory_equal(profile_stack(heap, 1).values, freed, sizeof(freed));
}

static void its_account_holds_for_any_value(void **state)
{
	AUTO(profile_free) struct profile *heap = stored_heap("alloc_space");

	assert_int_equal(profile_stack(heap, 1).count, 9000);
	assert_int_equal(profile_info(heap)->taken, 4);
	assert_int_equal(profile_info(heap)->lost, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_heap_is_stored_unscaled_and_with_its_period),
		cmocka_unit_test(its_account_holds_for_any_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
