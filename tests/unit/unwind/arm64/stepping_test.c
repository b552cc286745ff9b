/*
 * Steps through static arm64 programs in QEMU, by GDB's protocol, and unwinds at every instruction.
 * The right answer is kept by watching the calls, returns and signals go by.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/vector.h"
#include "binary/fixture.h"
#include "unwind/arm64/code.h"
#include "unwind/unwinder.h"

#define STACK_BYTES (64 * KIB)
#define READ_BYTES 512
#define GDB_SIGTRAP 5
#define EXIT_BYTES 32 /* of _exit(), up to its system call */

/* QEMU has no vDSO, so the program brings the same trampoline. No function follows that. */
static const char program[] =
	"#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
	"_Bool __aarch64_have_lse_atomics = 1;\n" /* a stepped stxr never succeeds */
	"void trampoline(void);\n"
	"__asm__(\"nop; .globl trampoline; trampoline: mov x8, 139; svc 0; brk 0\");\n"
	"static int order(const void *a, const void *b) { return *(char *)a - *(char *)b; }\n"
	"static void work(int n) { char text[n + 32];\n"
	"  qsort(text, snprintf(text, n + 32, \"%d %s\", n, \"abc\"), 1, order); }\n"
	"static void handle(int number) { work(number); }\n"
	"__attribute__((noreturn)) static void finish(void) { work(1); exit(0); }\n"
	"int main(void) {\n"
	"  sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle,\n"
	"    .sa_flags = 0x04000000, .sa_restorer = trampoline }, 0);\n"
	"  raise(SIGUSR1); finish(); }\n";

struct pending_return {
	uint64_t address, sp;
	bool is_exact; /* not a true return address */
};

struct tracee {
	FILE *replies;
	char reply[4 * KIB];
	struct sample sample;
	uint64_t stack_end;
	uint8_t stack[STACK_BYTES];
	VECTOR(struct pending_return) returns;
};

struct tally {
	size_t steps, truncated, wrong, wrong_in_exit, guessed, signals;
};

static const char *ask(struct tracee *tracee, const char *question)
{
	unsigned int sum = 0;
	size_t length = 0;
	int c;

	for (const char *at = question; *at; at++)
		sum += (uint8_t)*at;
	assert_true(dprintf(fileno(tracee->replies), "$%s#%02x", question, sum % 256) > 0);
	while ((c = getc(tracee->replies)) != '$')
		assert_int_not_equal(c, EOF);
	while ((c = getc(tracee->replies)) != '#' && length + 1 < sizeof(tracee->reply))
		tracee->reply[length++] = (char)c;
	tracee->reply[length] = '\0';
	send(fileno(tracee->replies), "+", 1, MSG_NOSIGNAL);
	return tracee->reply;
}

static void parse_hex(const char *text, void *bytes, size_t size)
{
	assert_in_range(strlen(text), 2 * size, SIZE_MAX);
	for (size_t i = 0; i < 2 * size; i++) {
		uint8_t *byte = (uint8_t *)bytes + i / 2;

		*byte = (uint8_t)(*byte << 4 |
				  (text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10));
	}
}

static void read_registers(struct tracee *tracee)
{
	parse_hex(ask(tracee, "g"), tracee->sample.registers, (ARM64_PC + 1) * sizeof(uint64_t));
}

static uint8_t *copy_of(struct tracee *tracee, uint64_t address)
{
	assert_in_range(tracee->stack_end - address, 0, STACK_BYTES);
	return tracee->stack + STACK_BYTES - (tracee->stack_end - address);
}

/* Registers are saved near sp, so the rest of the copy stays good. */
static void read_stack(struct tracee *tracee, uint64_t old_sp)
{
	uint64_t at = tracee->sample.registers[ARM64_SP];

	do {
		size_t size = MIN(READ_BYTES, tracee->stack_end - at);
		AUTO(free) char *question = xasprintf("m%" PRIx64 ",%zx", at, size);

		parse_hex(ask(tracee, question), copy_of(tracee, at), size);
		at += size;
	} while (at < old_sp);
}

static void expect_return(struct tracee *tracee, uint64_t address, uint64_t sp, bool is_exact)
{
	vector_push(&tracee->returns, (struct pending_return){ address, sp, is_exact });
}

/* False once the program has ended. */
static bool step(struct tracee *tracee, struct tally *tally)
{
	const uint64_t *now = tracee->sample.registers;
	uint64_t pc = now[ARM64_PC], sp = now[ARM64_SP], lr = now[ARM64_LR];
	const char *stop = ask(tracee, "s");
	uint8_t signal = 0;

	if (*stop == 'W') {
		assert_string_equal(stop, "W00");
		return false;
	}
	parse_hex(stop + 1, &signal, 1);
	read_registers(tracee);
	if (signal != GDB_SIGTRAP) {
		AUTO(free) char *deliver = xasprintf("vCont;S%02x", signal);

		expect_return(tracee, now[ARM64_PC], now[ARM64_SP], true);
		ask(tracee, deliver);
		read_registers(tracee);
		expect_return(tracee, fixture_symbol("symbols", "trampoline"), now[ARM64_SP], true);
		tally->signals++;
	} else if (now[ARM64_LR] == pc + 4 && (lr != pc + 4 || now[ARM64_PC] != pc + 4)) {
		expect_return(tracee, pc + 4, sp, false);
	} else if (tracee->returns.count) {
		const struct pending_return *last =
			&tracee->returns.items[tracee->returns.count - 1];

		/* QEMU runs on for one instruction after a system call. */
		uint64_t overrun = now[ARM64_PC] - last->address;
		tracee->returns.count -=
			overrun <= (last->is_exact ? 4 : 0) && now[ARM64_SP] >= last->sp;
	}
	read_stack(tracee, sp);
	return true;
}

static struct code_location locate(void *binary, uint64_t address)
{
	if (binary_is_code(binary, address))
		return (struct code_location){ CODE_BINARY, binary, .elf_vaddr = address };
	return (struct code_location){ .kind = CODE_UNMAPPED };
}

static struct user_stack_trace unwind(struct unwinder *unwinder, struct binary *binary,
				      struct tracee *tracee)
{
	struct sample sample = tracee->sample;
	uint64_t sp = sample.registers[ARM64_SP];
	struct stack_piece piece = { sp, tracee->stack_end - sp, copy_of(tracee, sp) };

	sample.pieces = &piece;
	sample.piece_count = 1;
	return unwinder_walk(unwinder, &sample, &(struct code_map){ locate, .context = binary },
			     NULL);
}

static bool is_right(const struct tracee *tracee, struct user_stack_trace trace)
{
	size_t depth = tracee->returns.count + 1;

	if (trace.count > depth || (trace.truncation == TRUNCATION_NONE && trace.count < depth))
		return false;
	for (size_t i = 1; i < trace.count; i++) {
		const struct pending_return *want = &tracee->returns.items[depth - 1 - i];

		if (trace.frames[i].address != want->address - !want->is_exact)
			return false;
	}
	return true;
}

static void attach(struct tracee *tracee)
{
	const struct sockaddr_un address = { AF_UNIX, "gdb" };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	for (int tries = 0; connect(fd, (const void *)&address, sizeof(address)) < 0; tries++) {
		assert_in_range(tries, 0, 3000);
		usleep(10000);
	}
	assert_int_equal(unlink(address.sun_path), 0);
	tracee->replies = fdopen(fd, "r");
	assert_non_null(tracee->replies);
	tracee->sample = (struct sample){ .user_stack = USER_STACK_COPIED, .abi = ABI_ARM64 };
	read_registers(tracee);
	tracee->stack_end = tracee->sample.registers[ARM64_SP] + 16;
}

static struct tally run_program(void)
{
	AUTO(pclose)
	FILE *emulator = command_output(
		"exec env -i timeout 200 qemu-aarch64 -cpu max,sve=off,sme=off -g gdb a");
	AUTO(binary_free) struct binary *binary = fixture_open("a");
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	AUTO(free) struct tracee *tracee = xzalloc(sizeof(*tracee));
	struct tally tally = { 0 };
	uint64_t shim_vaddr = fixture_symbol("symbols", "__wrap_main");
	uint64_t exit_vaddr = fixture_symbol("symbols", "_exit");

	attach(tracee);
	do {
		/* glibc's rules say that these two instructions, on the way to main, have no
		 * caller. */
		if (tracee->sample.registers[ARM64_PC] - shim_vaddr < 8)
			continue;

		struct user_stack_trace trace = unwind(unwinder, binary, tracee);

		tally.steps++;
		tally.guessed += trace.guessed;
		tally.truncated += trace.truncation != TRUNCATION_NONE;
		if (tracee->sample.registers[ARM64_PC] - exit_vaddr < EXIT_BYTES)
			tally.wrong_in_exit += !is_right(tracee, trace);
		else
			tally.wrong += !is_right(tracee, trace);
	} while (step(tracee, &tally));
	fclose(tracee->replies);
	vector_done(&tracee->returns);
	return tally;
}

#define NO_CFI "-R .eh_frame -R .eh_frame_hdr"

static const struct program_case {
	const char *name, *flags, *removals;
	bool may_misread_exit;
} cases[] = {
	{ "signed returns", "-fomit-frame-pointer -mbranch-protection=pac-ret+leaf", "", false },
	{ "no CFI", "-fomit-frame-pointer", NO_CFI, false },
	/* _exit() has no frame and no way to return, so the frame pointer skips its caller. */
	{ "no CFI or symbols", "-mbranch-protection=standard", "-S " NO_CFI, true },
};

static void unwinds_at_every_instruction(void **state)
{
	scratch_write("a.c", program);
	for (const struct program_case *row = cases; row < cases + ARRAY_SIZE(cases); row++) {
		run_command("aarch64-linux-gnu-gcc -O2 -fno-inline -static %s a.c -o symbols",
			    row->flags);
		run_command("aarch64-linux-gnu-objcopy %s symbols a", row->removals);

		struct tally tally = run_program();
		print_message("%s: %zu steps, %zu guessed, %zu truncated, %zu wrong\n", row->name,
			      tally.steps, tally.guessed, tally.truncated, tally.wrong);
		assert_in_range(tally.steps, 1000, SIZE_MAX);
		assert_int_equal(tally.signals, 1);
		assert_int_equal(tally.wrong, 0);
		assert_true(row->may_misread_exit || !tally.wrong_in_exit);
		assert_int_equal(tally.truncated, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCRATCH_TEST(unwinds_at_every_instruction) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
