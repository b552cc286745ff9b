/*
 * A file in the spool's folder, as a later start finds it. Its name is the input's first line.
 *
 * Short run: 3000 inputs
 */
#include <fcntl.h>

#include "../fuzz.h"
#include "agent/push/spool.h"
#include "base/log.h"
#include "tests/unit/agent/push/spool_use.h"

#define ADDED_PARTS 2

static char folder[] = "/tmp/hostprof-fuzz-XXXXXX";

static void remove_folder(void)
{
	rmdir(folder);
}

static void check_round_trip(struct cursor contents)
{
	AUTO(bytes_done) struct bytes file = { 0 };
	struct spooled_part part;

	if (spool_file_decode(contents, &part) == 0)
		fuzz_touch(part.body.pos, part.body.left);
	spool_file_encode((struct spooled_part){ 7, contents }, &file);
	FUZZ_CHECK(spool_file_decode(cursor_over(file.items, file.count), &part) == 0);
	FUZZ_CHECK(part.made_unix_ns == 7 && part.body.left == contents.left);
}

/* Whatever lay in the folder, the parts that are added come back, last and in order. */
static void check_spool(void)
{
	AUTO(spool_free) struct spool *spool = NULL;
	struct spool_options options = { folder, true, MIB, MIB, .wake_fd = -1 };
	struct spool_loan loan;
	uint64_t times[ADDED_PARTS] = { 0 };

	FUZZ_CHECK(spool_open(&options, &spool, NULL) == 0);
	for (uint64_t i = 1; i <= ADDED_PARTS; i++)
		spool_add(spool, (struct spooled_part){ i, cursor_over("x", 1) }, 0);
	await_disk(spool);
	while (borrow_when_read(spool, &loan) == 0) {
		fuzz_touch(loan.part.body.pos, loan.part.body.left);
		times[0] = times[1];
		times[1] = loan.part.made_unix_ns;
		spool_remove(spool, &loan);
	}
	await_disk(spool);
	FUZZ_CHECK(times[0] == 1 && times[1] == 2 && spool_stats(spool).bytes == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool has_folder;
	const uint8_t *end = memchr(data, '\n', size);

	if (!has_folder) {
		FUZZ_CHECK(mkdtemp(folder) && atexit(remove_folder) == 0);
		log_set_level(LOG_LEVEL_QUIET);
		has_folder = true;
	}
	if (!end || memchr(data, '/', end - data))
		return 0;

	struct cursor contents = cursor_over(end + 1, data + size - (end + 1));
	AUTO(free) char *path = xasprintf("%s/%.*s", folder, (int)(end - data), data);
	AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);

	check_round_trip(contents);
	if (fd < 0)
		return 0;
	FUZZ_CHECK(write(fd, contents.pos, contents.left) == (ssize_t)contents.left);
	check_spool();
	unlink(path);
	return 0;
}
