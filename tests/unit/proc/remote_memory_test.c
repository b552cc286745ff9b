#include "proc/remote_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "unit.h"

static const char text[] = "abcdef";

static int read_letters(struct remote_memory *memory, size_t count, char *out)
{
	uint64_t at = (uintptr_t)text;
	const struct remote_span spans[] = { { at + 4, 2 }, { at, 1 }, { at + 2, 1 } };

	return memory->read(memory, spans, count, out);
}

static void spans_come_in_order_or_not_at_all(void **state)
{
	AUTO(remote_memory_free) struct remote_memory *memory = NULL;
	const struct remote_span with_hole[] = { { (uintptr_t)text, 1 }, { 8, 1 }, { 16, 1 } };
	char out[8] = "";

	assert_int_equal(remote_memory_open(getpid(), &memory), 0);
	assert_int_equal(read_letters(memory, 1, out), 0);
	assert_string_equal(out, "ef");
	assert_int_equal(read_letters(memory, 3, out), 0);
	assert_string_equal(out, "efac");
	assert_int_equal(memory->read(memory, with_hole, ARRAY_SIZE(with_hole), out), -EFAULT);
}

static void an_exec_ends_the_program(void **state)
{
	AUTO(remote_memory_free) struct remote_memory *memory = NULL;
	int go[2], done[2];
	char out[8];

	assert_int_equal(pipe2(go, O_CLOEXEC) | pipe2(done, O_CLOEXEC), 0);

	pid_t child = fork();
	if (child == 0) {
		close(go[1]);
		if (read(go[0], out, 1) == 0)
			execlp("sleep", "sleep", "10", NULL);
		_exit(1);
	}
	close(go[0]);
	close(done[1]);
	assert_int_equal(remote_memory_open(child, &memory), 0);
	assert_int_equal(read_letters(memory, 3, out), 0);

	close(go[1]);
	assert_int_equal(read(done[0], out, 1), 0);
	close(done[0]);
	assert_int_equal(read_letters(memory, 1, out), -ESRCH);
	assert_int_equal(read_letters(memory, 3, out), -ESRCH);

	struct remote_memory *none;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(remote_memory_open(child, &none), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(spans_come_in_order_or_not_at_all),
					    cmocka_unit_test(an_exec_ends_the_program) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
