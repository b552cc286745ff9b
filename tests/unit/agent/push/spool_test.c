#include "agent/push/spool.h"

#include <errno.h>
#include <sys/stat.h>

#include "scratch.h"
#include "spool_use.h"

#define FIRST "spool/0000000000000000.part"

/* Users have such files on their disks: never change these bytes. */
static const char version_1[] = "HPSPOOL\n"
				"\x01\0\0\0"
				"\x04\0\0\0"
				"\x88\x77\x66\x55\x44\x33\x22\x11"
				"body"
				"\xe5\xfc\xe7\x06";
#define VERSION_1_BYTES (sizeof(version_1) - 1)

static struct spool_options options_for(const char *path)
{
	return (struct spool_options){ path, true, 12 * KIB, 100, .wake_fd = -1 };
}

static struct spool *open_spool(const char *path)
{
	struct spool_options options = options_for(path);
	struct spool *spool = NULL;

	assert_int_equal(spool_open(&options, &spool, NULL), 0);
	return spool;
}

static void add(struct spool *spool, const char *body)
{
	spool_add(spool, (struct spooled_part){ .body = cursor_over(body, strlen(body)) }, 0);
	await_disk(spool);
}

static uint64_t take(struct spool *spool, const char *body)
{
	struct spool_loan loan;

	assert_int_equal(borrow_when_read(spool, &loan), 0);
	assert_int_equal(loan.part.body.left, strlen(body));
	assert_memory_equal(loan.part.body.pos, body, strlen(body));
	spool_remove(spool, &loan);
	await_disk(spool);
	return loan.part.made_unix_ns;
}

static void leave_file(const char *bytes, size_t len)
{
	assert_int_equal(mkdir("spool", 0700), 0);

	AUTO(fclose) FILE *file = fopen(FIRST, "we");

	assert_non_null(file);
	fwrite(bytes, 1, len, file);
}

static void version_1_is_read(void **state)
{
	leave_file(version_1, VERSION_1_BYTES);

	AUTO(spool_free) struct spool *spool = open_spool("spool");

	assert_int_equal(take(spool, "body"), 0x1122334455667788);
	assert_int_equal(access(FIRST, F_OK), -1);
}

static void a_later_version_is_left_alone(void **state)
{
	leave_file("HPSPOOL\n\xff\0\0\0", 12);

	AUTO(spool_free) struct spool *spool = open_spool("spool");

	add(spool, "ours");
	take(spool, "ours");
	assert_int_equal(access(FIRST, F_OK), 0);
}

static void any_cut_or_changed_byte_is_noticed(void **state)
{
	for (size_t i = 0; i < VERSION_1_BYTES; i++) {
		AUTO(free) uint8_t *copy = xmemdup(version_1, VERSION_1_BYTES);
		struct spooled_part part;

		assert_true(spool_file_decode(cursor_over(copy, i), &part) < 0);
		copy[i] ^= 1;
		assert_true(spool_file_decode(cursor_over(copy, VERSION_1_BYTES), &part) < 0);
	}
}

static void the_oldest_go_past_the_bound(void **state)
{
	const char *const paths[] = { "spool", NULL }, *const bodies[] = { "a", "b", "c", "d",
									   "e" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(spool_free) struct spool *spool = open_spool(paths[i]);

		for (size_t at = 0; at < ARRAY_SIZE(bodies); at++)
			add(spool, bodies[at]);
		assert_int_equal(spool_stats(spool).evicted, 2);
		assert_int_equal(spool_stats(spool).parts, 3);
		assert_int_equal(access(FIRST, F_OK), -1);
		take(spool, "c");
	}
}

static void a_folder_has_one_user_at_a_time(void **state)
{
	struct spool_options options = options_for("spool");
	struct spool *first = open_spool("spool"), *refused = NULL;

	add(first, "old");
	assert_int_equal(spool_open(&options, &refused, NULL), -EBUSY);
	spool_free(first);
	scratch_write("spool/unfinished", "what a kill has left");

	AUTO(spool_free) struct spool *second = open_spool("spool");

	add(second, "new");
	take(second, "old");
	take(second, "new");
}

static void a_file_with_the_last_number_costs_no_part(void **state)
{
	leave_file(version_1, VERSION_1_BYTES);
	assert_int_equal(rename(FIRST, "spool/fffffffffffffffe.part"), 0);

	AUTO(spool_free) struct spool *spool = open_spool("spool");

	add(spool, "one");
	add(spool, "two");
	take(spool, "one");
	take(spool, "two");
}

static void a_part_that_is_put_back_goes_last(void **state)
{
	AUTO(spool_free) struct spool *spool = open_spool("spool");
	struct spool_loan loan;

	add(spool, "refused");
	add(spool, "next");
	assert_int_equal(borrow_when_read(spool, &loan), 0);
	spool_put_back(spool, &loan);
	take(spool, "next");
	take(spool, "refused");
}

static void a_removed_folder_is_made_again(void **state)
{
	AUTO(spool_free) struct spool *spool = open_spool("spool");

	add(spool, "removed");
	assert_int_equal(unlink(FIRST) || rmdir("spool"), 0);
	add(spool, "later");
	assert_int_equal(spool_stats(spool).parts_in_memory, 0);
	take(spool, "later");
	assert_int_equal(spool_stats(spool).damaged, 1);
}

static void the_default_folder_need_not_work(void **state)
{
	struct spool_options options = options_for("file/spool");
	AUTO(spool_free) struct spool *spool = NULL;

	scratch_write("file", "");
	options.is_chosen = false;
	assert_int_equal(spool_open(&options, &spool, NULL), 0);
	add(spool, "kept");
	assert_int_equal(spool_stats(spool).parts_in_memory, 1);
	take(spool, "kept");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(version_1_is_read),
		SCRATCH_TEST(a_later_version_is_left_alone),
		SCRATCH_TEST(any_cut_or_changed_byte_is_noticed),
		SCRATCH_TEST(the_oldest_go_past_the_bound),
		SCRATCH_TEST(a_folder_has_one_user_at_a_time),
		SCRATCH_TEST(a_file_with_the_last_number_costs_no_part),
		SCRATCH_TEST(a_part_that_is_put_back_goes_last),
		SCRATCH_TEST(a_removed_folder_is_made_again),
		SCRATCH_TEST(the_default_folder_need_not_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
