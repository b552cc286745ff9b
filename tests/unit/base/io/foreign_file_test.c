#include "base/io/foreign_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "scratch.h"
#include "unit.h"

#define FILE_BYTES (MIB + 100)
#define FAR (700 * KIB)

static uint8_t contents[FILE_BYTES];

static struct foreign_file *open_file(void)
{
	struct foreign_file *file = NULL;

	assert_int_equal(foreign_file_new(open("file", O_RDONLY | O_CLOEXEC), &file), 0);
	return file;
}

static struct foreign_file *create_file(void)
{
	AUTO(close) int fd = open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	const struct timespec long_ago[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	uint64_t seed = 3;

	for (size_t i = 0; i < FILE_BYTES; i++)
		contents[i] = (uint8_t)next_random(&seed);
	assert_int_equal(write(fd, contents, FILE_BYTES), FILE_BYTES);
	assert_int_equal(futimens(fd, long_ago), 0);
	return open_file();
}

static void assert_reads(struct foreign_file *file, size_t offset, size_t len)
{
	struct cursor cur = foreign_file_read(file, offset, len);

	assert_int_equal(cur.left, len);
	assert_memory_equal(cur.pos, contents + offset, len);
}

static void reads_only_what_is_asked_for(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();

	READ_SCOPE(reads);
	assert_reads(file, 32 * KIB - 5, 10);
	assert_reads(file, FILE_BYTES - 7, 7);
	assert_in_range(foreign_file_memory_bytes(file), 1, FILE_BYTES / 4);
	assert_true(foreign_file_read(file, FILE_BYTES - 7, 8).failed);
	assert_true(foreign_file_read(file, 8, UINT64_MAX).failed);
	assert_int_equal(reads.rc, 0);
}

static void discarded_pieces_come_back(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();

	assert_reads(file, 0, FILE_BYTES);
	foreign_file_discard(file, 1, FILE_BYTES);
	assert_in_range(foreign_file_memory_bytes(file), 1, FILE_BYTES / 4);
	assert_reads(file, 0, FILE_BYTES);
}

static void the_short_last_piece_goes_too(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();

	assert_reads(file, 0, FILE_BYTES);
	foreign_file_empty(file, 0, UINT64_MAX);
	assert_in_range(foreign_file_memory_bytes(file), 1, KIB);
	assert_reads(file, 0, FILE_BYTES);
}

static void a_shrunken_file_keeps_what_was_read(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();

	assert_reads(file, FAR, 100);
	assert_int_equal(truncate("file", 10), 0);
	assert_reads(file, FAR, 100);

	READ_SCOPE(reads);
	assert_true(foreign_file_read(file, 0, 5).failed);
	assert_int_equal(reads.rc, -EIO);
}

static void new_contents_are_never_mixed_in(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();
	AUTO(close) int fd = open("file", O_WRONLY | O_CLOEXEC);

	assert_true(foreign_file_is_current(file));
	assert_int_equal(pwrite(fd, "x", 1, FAR), 1);
	assert_false(foreign_file_is_current(file));
	assert_true(foreign_file_read(file, FAR, 1).failed);
}

static void a_deleted_file_is_still_read(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();

	assert_int_equal(unlink("file"), 0);
	assert_reads(file, FAR, 100);
}

static void a_twin_revives_a_closed_file(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *file = create_file();
	AUTO(foreign_file_release) struct foreign_file *twin = open_file();

	foreign_file_close(file);
	assert_true(foreign_file_read(file, FAR, 1).failed);
	assert_memory_equal(foreign_file_identity(file), foreign_file_identity(twin),
			    sizeof(struct file_identity));
	foreign_file_adopt(file, twin);
	assert_reads(file, FAR, 1);
}

static void a_reader_for_a_job_has_its_own_copy_and_a_limit(void **state)
{
	AUTO(foreign_file_release) struct foreign_file *small = create_file();

	assert_int_equal(truncate("file", 64 * MIB), 0);
	AUTO(foreign_file_release) struct foreign_file *file = open_file();
	AUTO(foreign_file_release) struct foreign_file *reader = foreign_file_for_job(file);

	assert_reads(reader, 0, FILE_BYTES);
	assert_in_range(foreign_file_memory_bytes(file), 1, KIB);
	assert_true(foreign_file_read(reader, 0, 64 * MIB).failed);
	assert_in_range(foreign_file_memory_bytes(reader), MIB, 13 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(reads_only_what_is_asked_for),
		SCRATCH_TEST(discarded_pieces_come_back),
		SCRATCH_TEST(the_short_last_piece_goes_too),
		SCRATCH_TEST(a_shrunken_file_keeps_what_was_read),
		SCRATCH_TEST(new_contents_are_never_mixed_in),
		SCRATCH_TEST(a_deleted_file_is_still_read),
		SCRATCH_TEST(a_twin_revives_a_closed_file),
		SCRATCH_TEST(a_reader_for_a_job_has_its_own_copy_and_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
