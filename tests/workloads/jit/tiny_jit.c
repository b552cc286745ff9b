/*
 * A JIT with four slots for code, whose chain is main > run_slot > SLOT > leaf. Its arguments are
 * steps, taken in order:
 *
 *   wait            say "ready", and wait for the release
 *   compile         fill the slots
 *   write=FORMAT    append to the map; the format's %1$lx to %4$lx are the slots' addresses
 *   run=SLOT,MS     call a slot
 *   truncate        empty the map
 *   shell=COMMAND   run a command, with the map's path in $MAP
 *   fork            go on in a child, and wait for it
 *   daemon          go on in a child, and end
 *   exec            go on as a new program
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../workload.h"

/* The same in each program, so that a stale map would fit. */
#define BASE 0x20000000UL
#define SLOT_BYTES 0x40UL
#define SLOTS 4

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char call_argument[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static char *code;

FRAME void leaf(void)
{
	count_to(500000);
}

FRAME void run_slot(const char *slot_and_ms)
{
	char *comma;
	long slot = strtol(slot_and_ms, &comma, 10);
	void (*function)(void (*)(void)) = (void *)(code + (slot - 1) * SLOT_BYTES);

	FOR_CPU_MS(strtol(comma + 1, NULL, 10))
		function(leaf);
}

static void compile(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	code = mmap((void *)BASE, SLOTS * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (code == MAP_FAILED)
		abort();
	for (size_t i = 0; i < SLOTS; i++)
		memcpy(code + i * SLOT_BYTES, call_argument, sizeof(call_argument));
}

static void write_map(const char *path, int flags, const char *format)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0644);

#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	if (fd < 0 || dprintf(fd, format, BASE, BASE + SLOT_BYTES, BASE + 2 * SLOT_BYTES,
			      BASE + 3 * SLOT_BYTES) < 0)
		abort();
	close(fd);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i], *value = strchrnul(step, '=') + 1;
		char path[32];

		snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
		setenv("MAP", path, 1);
		if (strcmp(step, "wait") == 0) {
			wait_for_start();
		} else if (strcmp(step, "compile") == 0) {
			compile();
		} else if (strncmp(step, "write=", 6) == 0) {
			write_map(path, O_APPEND, value);
		} else if (strcmp(step, "truncate") == 0) {
			write_map(path, O_TRUNC, "");
		} else if (strncmp(step, "run=", 4) == 0) {
			run_slot(value);
		} else if (strncmp(step, "shell=", 6) == 0) {
			if (system(value) != 0) // NOLINT(cert-env33-c)
				abort();
		} else if (strcmp(step, "exec") == 0) {
			argv[i] = argv[0];
			execv(argv[0], argv + i);
			abort();
		} else if (fork()) {
			return strcmp(step, "fork") == 0 && wait(NULL) < 0;
		}
	}
	return 0;
}
