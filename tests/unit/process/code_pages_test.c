#include "process/code_pages.h"

#include <errno.h>

#include "base/clock.h"
#include "base/io/read_scope.h"
#include "unit.h"

#define CODE 0x10000000
#define PAGE (4 * KIB)
#define PAGES 100

static struct fake {
	struct remote_memory interface;
	uint8_t bytes[PAGES * PAGE];
	int rc;
	size_t reads, open_count;
} fake;

static int read_fake(struct remote_memory *memory, const struct remote_span *spans, size_t count,
		     void *out)
{
	fake.reads++;
	for (size_t i = 0; i < count && !fake.rc; i++) {
		if (spans[i].address - CODE >= sizeof(fake.bytes))
			return -EFAULT;
		out = mempcpy(out, fake.bytes + (spans[i].address - CODE), spans[i].len);
	}
	return fake.rc;
}

static void close_fake(struct remote_memory *memory)
{
	fake.open_count--;
}

static int open_fake(pid_t pid, struct remote_memory **out)
{
	fake.open_count++;
	*out = &fake.interface;
	return 0;
}

static int set_up(void **state)
{
	fake = (struct fake){ .interface = { read_fake, close_fake } };
	for (size_t i = 0; i < sizeof(fake.bytes); i++)
		fake.bytes[i] = (uint8_t)(i / PAGE + 1);
	*state = code_pages_new(1, open_fake);
	return 0;
}

static int tear_down(void **state)
{
	code_pages_free(*state);
	return (int)fake.open_count;
}

/* 0 if it cannot be read. */
static uint16_t pair_at(struct code_pages *pages, uint64_t offset)
{
	unsigned int reads_left = 2;
	struct cursor code = code_pages_read(pages, CODE + offset, 2, &reads_left);

	return cursor_u16(&code);
}

static void reads_across_pages(void **state)
{
	assert_int_equal(pair_at(*state, PAGE - 1), 0x0201);
	assert_int_equal(pair_at(*state, PAGES * PAGE - 1), 0);
}

static void the_version_changes_only_with_the_code(void **state)
{
	pair_at(*state, 0);

	uint64_t version = code_pages_version(*state), now_ns = clock_now_ns();

	code_pages_refresh(*state, now_ns);
	assert_int_equal(code_pages_version(*state), version);

	fake.bytes[0] = 9;
	code_pages_refresh(*state, now_ns - 1);
	assert_int_equal(pair_at(*state, 0), 0x0101);
	code_pages_refresh(*state, UINT64_MAX);
	assert_int_equal(pair_at(*state, 0), 0x0109);
	assert_int_not_equal(code_pages_version(*state), version);
}

static void a_change_puts_only_its_own_bytes_in_doubt(void **state)
{
	uint64_t before_copy_ns = clock_now_ns() - 1;

	pair_at(*state, PAGE - 1);

	uint64_t sample_ns = clock_now_ns();

	fake.bytes[100] = fake.bytes[110] = 9;
	code_pages_refresh(*state, UINT64_MAX);
	pair_at(*state, 2 * PAGE);
	assert_true(code_pages_predate(*state, CODE + 84, 16, sample_ns));
	assert_true(code_pages_predate(*state, CODE + 111, 16, sample_ns));
	assert_true(code_pages_predate(*state, CODE + PAGE - 8, 16, sample_ns));
	assert_false(code_pages_predate(*state, CODE + 85, 16, sample_ns));
	assert_false(code_pages_predate(*state, CODE + 110, 16, sample_ns));
	assert_false(code_pages_predate(*state, CODE, 16, before_copy_ns));
	assert_false(code_pages_predate(*state, CODE + 2 * PAGE - 8, 16, sample_ns));
	assert_false(code_pages_predate(*state, CODE + 3 * PAGE, 16, UINT64_MAX));

	/* A second change does not make the first be forgotten. */
	fake.bytes[200] = 9;
	code_pages_refresh(*state, UINT64_MAX);
	assert_false(code_pages_predate(*state, CODE + 100, 1, sample_ns));
	assert_true(code_pages_predate(*state, CODE + 100, 1, clock_now_ns()));
}

static void a_page_whose_code_is_rewritten_stays_in_doubt(void **state)
{
	pair_at(*state, 100);
	pair_at(*state, PAGE + 100);
	pair_at(*state, 2 * PAGE + 100);
	fake.bytes[101] = 9;
	code_pages_refresh(*state, UINT64_MAX);
	code_pages_note_rewrite(*state, CODE + PAGE + 100);

	/* A later change to other bytes does not end the doubt. */
	fake.bytes[300] = 9;
	code_pages_refresh(*state, UINT64_MAX);

	uint64_t next_sample_ns = code_pages_history(*state).copied_ns + 1;
	uint64_t settled_ns = code_pages_history(*state).settled_ns;

	assert_in_range(settled_ns, next_sample_ns + 1, next_sample_ns + 60 * NS_PER_S);
	for (uint64_t offset = 100; offset < 2 * PAGE; offset += 200) {
		assert_false(code_pages_predate(*state, CODE + offset, 1, next_sample_ns));
		assert_true(code_pages_predate(*state, CODE + offset, 1, settled_ns));
	}
	assert_true(code_pages_predate(*state, CODE + 2 * PAGE + 100, 1, next_sample_ns));
}

static void copies_outlive_the_program(void **state)
{
	pair_at(*state, 0);
	fake.rc = -ESRCH;
	code_pages_refresh(*state, UINT64_MAX);
	code_pages_rest(*state);
	assert_int_equal(fake.open_count, 0);
	assert_int_equal(pair_at(*state, 0), 0x0101);

	READ_SCOPE(reads);
	assert_int_equal(pair_at(*state, PAGE), 0);
	assert_int_equal(reads.rc, -EIO);
}

static void a_stalled_program_is_asked_once_for_each_refresh(void **state)
{
	fake.rc = -ETIMEDOUT;
	for (size_t page = 0; page < PAGES; page++)
		assert_int_equal(pair_at(*state, page * PAGE), 0);
	assert_int_equal(fake.reads, 1);

	fake.rc = 0;
	code_pages_refresh(*state, UINT64_MAX);
	assert_int_equal(pair_at(*state, 0), 0x0101);
}

static void it_holds_only_so_many(void **state)
{
	uint64_t version = code_pages_version(*state);

	for (size_t page = 0; page < PAGES; page++)
		assert_int_equal(pair_at(*state, page * PAGE), 0x0101 * (page + 1));
	assert_int_not_equal(code_pages_version(*state), version);
	assert_in_range(code_pages_evict(*state), PAGE, 64 * PAGE);
}

static void few_programs_keep_their_memory_open(void **state)
{
	struct code_pages *crowd[300];

	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++) {
		crowd[i] = code_pages_new(1, open_fake);
		assert_int_equal(pair_at(crowd[i], 0), 0x0101);
		code_pages_rest(crowd[i]);
	}
	assert_in_range(fake.open_count, 1, 128);
	for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
		code_pages_free(crowd[i]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(reads_across_pages),
		TEST(the_version_changes_only_with_the_code),
		TEST(a_change_puts_only_its_own_bytes_in_doubt),
		TEST(a_page_whose_code_is_rewritten_stays_in_doubt),
		TEST(copies_outlive_the_program),
		TEST(a_stalled_program_is_asked_once_for_each_refresh),
		TEST(it_holds_only_so_many),
		TEST(few_programs_keep_their_memory_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
