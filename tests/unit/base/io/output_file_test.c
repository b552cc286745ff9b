#include "base/io/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "scratch.h"
#include "unit.h"

#define SOMEONE 4321

static struct output_file *open_output(const char *path)
{
	struct output_file *file = NULL;
	struct error err;

	if (output_file_open(path, &file, &err) < 0)
		fail_msg("%s", err.text);
	return file;
}

static int fill(struct output_file *file, const char *text)
{
	FILE *stream;

	assert_int_equal(output_file_begin(file, &stream, NULL), 0);
	fputs(text, stream);
	return output_file_commit(file, NULL);
}

static int write_output(const char *path, const char *text)
{
	AUTO(output_file_free) struct output_file *file = open_output(path);

	return fill(file, text);
}

static int count_entries(void)
{
	DIR *dir = opendir(".");
	int count = -2;

	while (dir && readdir(dir))
		count++;
	if (dir)
		closedir(dir);
	return count;
}

static struct stat status_of(const char *path)
{
	struct stat st;

	assert_int_equal(lstat(path, &st), 0);
	return st;
}

static void appears_only_when_complete(void **state)
{
	AUTO(output_file_free) struct output_file *file = open_output("out");

	output_file_free(open_output("abandoned"));
	assert_int_equal(count_entries(), 0);
	assert_int_equal(fill(file, "new"), 0);
	assert_file_holds("out", "new");
	assert_int_equal(count_entries(), 1);
}

static void a_private_file_stays_private(void **state)
{
	scratch_write("out", "old and longer");
	assert_int_equal(chmod("out", 0600), 0);
	assert_int_equal(write_output("out", "new"), 0);
	assert_file_holds("out", "new");
	assert_int_equal(status_of("out").st_mode & 0777, 0600);
}

static void a_failed_write_keeps_the_old_file(void **state)
{
	struct rlimit usual;

	scratch_write("out", "old");
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, usual.rlim_max });
	int rc = write_output("out", "more than fits");
	setrlimit(RLIMIT_FSIZE, &usual);

	assert_int_equal(rc, -EFBIG);
	assert_file_holds("out", "old");
	assert_int_equal(count_entries(), 1);
}

static void bad_paths_are_refused_at_once(void **state)
{
	static const struct {
		const char *path;
		int want;
	} cases[] = {
		{ "missing/out", -ENOENT }, { "dir", -EISDIR }, { "dir/", -EISDIR },
		{ "file/out", -ENOTDIR },   { "loop", -ELOOP },
	};

	scratch_write("file", "");
	assert_int_equal(mkdir("dir", 0700), 0);
	assert_int_equal(symlink("loop", "loop"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct output_file *file;
		struct error err = { 0 };
		int rc = output_file_open(cases[i].path, &file, &err);

		if (rc != cases[i].want || !strstr(err.text, cases[i].path))
			fail_msg("%s: %d, %s", cases[i].path, rc, err.text);
	}
}

static void an_own_link_is_followed_and_kept(void **state)
{
	assert_int_equal(mkdir("dir", 0700), 0);
	assert_int_equal(symlink("target", "dir/link"), 0);
	assert_int_equal(write_output("dir/link", "new"), 0);
	assert_file_holds("dir/target", "new");
	assert_true(S_ISLNK(status_of("dir/link").st_mode));
}

static void only_the_sudo_users_link_is_followed(void **state)
{
	struct output_file *file;

	assert_int_equal(symlink("target", "link"), 0);
	if (lchown("link", SOMEONE, SOMEONE) < 0)
		skip();
	assert_int_equal(output_file_open("link", &file, NULL), -EACCES);

	setenv("SUDO_UID", "4321", 1);
	setenv("SUDO_GID", "4322", 1);
	assert_int_equal(write_output("link", "new"), 0);
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
	assert_int_equal(status_of("target").st_uid, SOMEONE);
	assert_int_equal(status_of("target").st_gid, SOMEONE + 1);
}

static void a_named_pipe_may_get_its_reader_later(void **state)
{
	char text[8] = "";

	assert_int_equal(mkfifo("pipe", 0600), 0);

	AUTO(output_file_free) struct output_file *file = open_output("pipe");
	AUTO(close) int reader = open("pipe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	assert_int_equal(fill(file, "new"), 0);
	assert_int_equal(read(reader, text, sizeof(text)), 3);
	assert_string_equal(text, "new");
}

static void a_closed_pipe_is_noticed(void **state)
{
	char path[32];
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[1]);

	AUTO(output_file_free) struct output_file *file = open_output(path);
	assert_false(output_file_is_abandoned(file));
	close(ends[0]);
	close(ends[1]);
	assert_true(output_file_is_abandoned(file));
	assert_int_equal(fill(file, "new"), -EPIPE);
}

static void a_device_is_written_in_place(void **state)
{
	assert_int_equal(write_output("/dev/full", "new"), -ENOSPC);
}

static void two_names_of_one_file_collide(void **state)
{
	static const struct {
		const char *a, *b;
		bool want;
	} cases[] = {
		{ "new", "./new", true },	  { "old", "link", true },
		{ "-", "/proc/self/fd/1", true }, { "new", "old", false },
		{ "new", "other", false },	  { "/dev/null", "/dev/null", false },
	};

	scratch_write("old", "");
	assert_int_equal(symlink("old", "link"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(output_file_free) struct output_file *a = open_output(cases[i].a);
		AUTO(output_file_free) struct output_file *b = open_output(cases[i].b);

		if (output_file_collides(a, b) != cases[i].want)
			fail_msg("%s and %s", cases[i].a, cases[i].b);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(appears_only_when_complete),
		SCRATCH_TEST(a_private_file_stays_private),
		SCRATCH_TEST(a_failed_write_keeps_the_old_file),
		SCRATCH_TEST(bad_paths_are_refused_at_once),
		SCRATCH_TEST(an_own_link_is_followed_and_kept),
		SCRATCH_TEST(only_the_sudo_users_link_is_followed),
		SCRATCH_TEST(a_named_pipe_may_get_its_reader_later),
		SCRATCH_TEST(a_closed_pipe_is_noticed),
		SCRATCH_TEST(a_device_is_written_in_place),
		SCRATCH_TEST(two_names_of_one_file_collide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
