/*
 * Steps through whole programs, from the loader's first instruction to exit(), and unwinds at
 * every instruction. The right answer is kept by watching the calls, returns and signals go by.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/vector.h"
#include "binary/fixture.h"
#include "proc/vdso.h"
#include "process/code_pages.h"
#include "unwind/unwinder.h"

#define RED_ZONE_BYTES 128
#define COPIED_BYTES (64 * KIB)

static const char hosted_program[] =
	"#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
	"static int order(const void *a, const void *b) { return *(char *)a - *(char *)b; }\n"
	"static void work(int n) { char text[n + 32];\n"
	"  qsort(text, snprintf(text, n + 32, \"%d %s %g\", n, \"abc\", 1.5), 1, order); }\n"
	"static void handle(int number) { work(number); }\n"
	"__attribute__((noreturn)) static void finish(void) { work(1); exit(0); }\n"
	"static char other_stack[32768];\n"
	"int main(void) {\n"
	"  sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = 32768 }, 0);\n"
	"  sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle }, 0);\n"
	"  sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handle,\n"
	"    .sa_flags = SA_ONSTACK }, 0);\n"
	"  raise(SIGUSR1); raise(SIGUSR2);\n"
	"  if (vfork() == 0) _exit(0);\n"
	"  finish(); }\n";

static const char bare_program[] =
	"volatile int sink;\n"
	"int leaf(int n) { return sink += n; }\n"
	"int varying(int n) { volatile char b[n]; b[0] = 1; return leaf(n) + b[0]; }\n"
	"int recurse(int n) { return n ? recurse(n - 1) * varying(n) + sink : 0; }\n"
	"void _start(void) { recurse(5); __asm__(\"int $0x80\" : : \"a\"(1), \"b\"(0)); }\n";

/* The pattern has subroutines of its own, and goes back and forth. */
static const char pattern_program[] =
	"#define PCRE2_CODE_UNIT_WIDTH 8\n#include <pcre2.h>\n"
	"int main(void) { int error; size_t at;\n"
	"  pcre2_code *code = pcre2_compile(\"(?i)(\\\\b[a-f]+) (\\\\d+)\\\\1?[x-z]\", -1, 0, &error, &at, 0);\n"
	"  pcre2_match_data *groups = pcre2_match_data_create(4, 0);\n"
	"  return pcre2_jit_compile(code, 1) ||\n"
	"    pcre2_match(code, \"abc 12 dd 3D ef 45EFx\", -1, 0, 0, groups, 0) != 3; }\n";

struct mapping {
	uint64_t start, end, file_offset;
	struct binary *binary; /* NULL for generated code */
};

struct pending_return {
	uint64_t address;
	uint64_t slot; /* sp is above it once the return has happened */
	bool is_exact; /* not a true return address */
};

struct tracee {
	pid_t pid;
	int memory_fd;
	struct code_pages *pages;
	bool is_32_bit;
	struct user_regs_struct regs;
	uint64_t interrupted_sp; /* while a handler runs */
	VECTOR(struct mapping) mappings;
	VECTOR(struct pending_return) returns;
};

struct tally {
	size_t steps, truncated, wrong, guessed, generated;
};

static struct code_location find_code(const struct tracee *tracee, uint64_t address)
{
	struct code_location code = { .kind = CODE_UNMAPPED };

	vector_for_each(mapping, &tracee->mappings) {
		if (address < mapping->start || address >= mapping->end)
			continue;
		if (!mapping->binary) {
			code.kind = CODE_ANONYMOUS;
		} else if (binary_vaddr_of_offset(mapping->binary,
						  address - mapping->start + mapping->file_offset,
						  &code.elf_vaddr)) {
			code.kind = CODE_BINARY;
			code.binary = mapping->binary;
		}
	}
	return code;
}

static struct code_location locate(void *context, uint64_t address)
{
	return find_code(context, address);
}

static void read_new_mappings(struct tracee *tracee)
{
	AUTO(free) char *path = xasprintf("/proc/%d/maps", tracee->pid);
	AUTO(fclose) FILE *maps = fopen(path, "re");
	char line[512];

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps)) {
		struct mapping mapping;
		char *rest;

		line[strcspn(line, "\n")] = '\0';
		mapping.start = strtoull(line, &rest, 16);
		mapping.end = strtoull(rest + 1, &rest, 16);
		mapping.file_offset = strtoull(rest + 5, NULL, 16);

		bool is_vdso = strstr(line, "[vdso]") && !tracee->is_32_bit;
		if (rest[3] != 'x' || (strchr(line, '[') && !is_vdso) ||
		    find_code(tracee, (mapping.start + mapping.end) / 2).kind != CODE_UNMAPPED)
			continue;
		mapping.binary = strchr(line, '/') ? fixture_open(strchr(line, '/')) : NULL;
		if (is_vdso)
			mapping.binary = vdso_open_own();
		vector_push(&tracee->mappings, mapping);
	}
}

static struct stack_piece copy_stack(const struct tracee *tracee, uint64_t sp, uint8_t *bytes)
{
	uint64_t address = sp - RED_ZONE_BYTES;
	ssize_t size = pread(tracee->memory_fd, bytes, COPIED_BYTES, (off_t)address);

	return (struct stack_piece){ address, size > 0 ? (size_t)size : 0, bytes };
}

static struct user_stack_trace unwind(struct unwinder *unwinder, struct tracee *tracee)
{
	static uint8_t copies[2][COPIED_BYTES];
	const struct user_regs_struct *r = &tracee->regs;
	const uint64_t wide[] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
				  r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
				  r->r12, r->r13, r->r14, r->r15, r->rip };
	const uint64_t narrow[] = { r->rax, r->rcx, r->rdx, r->rbx, r->rsp,
				    r->rbp, r->rsi, r->rdi, r->rip };
	struct stack_piece pieces[2] = { copy_stack(tracee, r->rsp, copies[0]) };
	struct sample sample = { .user_stack = USER_STACK_COPIED,
				 .abi = tracee->is_32_bit ? ABI_I386 : ABI_X86_64,
				 .pieces = pieces,
				 .piece_count = 1 };

	if (tracee->interrupted_sp > r->rsp + COPIED_BYTES + RED_ZONE_BYTES)
		pieces[sample.piece_count++] =
			copy_stack(tracee, tracee->interrupted_sp, copies[1]);
	memcpy(sample.registers, tracee->is_32_bit ? narrow : wide,
	       tracee->is_32_bit ? sizeof(narrow) : sizeof(wide));
	if (find_code(tracee, r->rip).kind == CODE_UNMAPPED)
		read_new_mappings(tracee);
	return unwinder_walk(
		unwinder, &sample,
		&(struct code_map){ locate, tracee, tracee->pages, .time_ns = clock_now_ns() },
		NULL);
}

static void watch_step(struct tracee *tracee, const struct user_regs_struct *before, bool signalled)
{
	const struct user_regs_struct *now = &tracee->regs;
	size_t word_size = tracee->is_32_bit ? 4 : 8;
	uint64_t top = 0;

	assert_int_equal(pread(tracee->memory_fd, &top, word_size, (off_t)now->rsp), word_size);
	if (signalled) {
		tracee->interrupted_sp = before->rsp;
		vector_push(&tracee->returns,
			    (struct pending_return){ before->rip, before->rsp - 1, true });
		vector_push(&tracee->returns, (struct pending_return){ top, now->rsp, true });
	} else if (now->rsp == before->rsp - word_size && top - before->rip - 1 < 15 &&
		   now->rip != top) {
		vector_push(&tracee->returns, (struct pending_return){ top, now->rsp, false });
	} else if (tracee->returns.count) {
		const struct pending_return *last =
			&tracee->returns.items[tracee->returns.count - 1];

		tracee->returns.count -= now->rip == last->address && now->rsp > last->slot;
	}
}

/* False once the program has ended. */
static bool step(struct tracee *tracee)
{
	struct user_regs_struct before = tracee->regs;
	long signal = 0;
	int status;

	for (;;) {
		assert_int_equal(ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, signal), 0);
		assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
		if (!WIFSTOPPED(status)) {
			assert_int_equal(status, 0);
			return false;
		}
		assert_int_equal(ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->regs), 0);
		if (WSTOPSIG(status) == SIGTRAP)
			break;
		before = tracee->regs;
		signal = WSTOPSIG(status) == SIGCHLD ? 0 : WSTOPSIG(status);
	}
	watch_step(tracee, &before, signal != 0);

	/* musl's loader jumps to the program from inside calls that never return. */
	struct code_location code = find_code(tracee, tracee->regs.rip);
	if (code.binary && code.elf_vaddr == binary_entry_vaddr(code.binary))
		tracee->returns.count = 0;
	return true;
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
	return trace.count && trace.frames[0].address == tracee->regs.rip;
}

static void start(struct tracee *tracee)
{
	tracee->pid = fork();
	if (tracee->pid == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execle("./a", "a", NULL, (char *[]){ NULL });
		_exit(1);
	}
	assert_int_equal(waitpid(tracee->pid, NULL, 0), tracee->pid);
	assert_int_equal(ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, PTRACE_O_EXITKILL), 0);
	assert_int_equal(ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->regs), 0);

	AUTO(free) char *path = xasprintf("/proc/%d/mem", tracee->pid);
	tracee->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	tracee->pages = code_pages_new(tracee->pid, remote_memory_open);
}

static struct tally run_program(bool is_32_bit)
{
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	struct tracee tracee = { .is_32_bit = is_32_bit };
	struct tally tally = { 0 };

	start(&tracee);
	do {
		struct user_stack_trace trace = unwind(unwinder, &tracee);

		tally.steps++;
		tally.generated += trace.frames[0].code.kind == CODE_ANONYMOUS;
		tally.guessed += trace.guessed;
		tally.truncated += trace.truncation != TRUNCATION_NONE;
		tally.wrong += !is_right(&tracee, trace);
	} while (step(&tracee));

	close(tracee.memory_fd);
	code_pages_free(tracee.pages);
	vector_for_each(mapping, &tracee.mappings)
		binary_free(mapping->binary);
	vector_done(&tracee.mappings);
	vector_done(&tracee.returns);
	return tally;
}

#define NO_CFI " -fno-asynchronous-unwind-tables"
#define BARE "gcc -nostdlib -static -fno-stack-protector bare.c"

/* No stack may be wrong. Stripped code without CFI is a dead end if it shows no way to return. */
static const struct program_case {
	const char *name, *command;
	size_t max_truncated_permille;
} cases[] = {
	{ "glibc, bound lazily", "gcc -Wl,-z,lazy hosted.c", 0 },
	{ "glibc, and no CFI in the program or its PLT",
	  "gcc -s -Wl,-z,lazy,--no-ld-generated-unwind-info hosted.c" NO_CFI, 250 },
	{ "glibc, static", "gcc -static hosted.c", 0 },
	{ "musl", "musl-gcc hosted.c", 10 },
	{ "musl, static", "musl-gcc -static hosted.c", 0 },
	{ "musl, static and stripped", "musl-gcc -static -s hosted.c", 10 },
	{ "PCRE's JIT", "gcc -Wl,-z,now pattern.c -lpcre2-8", 0 },
	{ "frame pointers only", BARE " -s -fno-omit-frame-pointer" NO_CFI, 0 },
	{ "i386", BARE " -m32", 0 },
	{ "i386 without CFI", BARE " -m32" NO_CFI, 0 },
};

static void unwinds_at_every_instruction(void **state)
{
	scratch_write("hosted.c", hosted_program);
	scratch_write("pattern.c", pattern_program);
	scratch_write("bare.c", bare_program);
	for (const struct program_case *row = cases; row < cases + ARRAY_SIZE(cases); row++) {
		run_command("%s -O2 -fno-inline -o a", row->command);

		struct tally tally = run_program(strstr(row->command, "-m32"));
		print_message("%s: %zu steps, %zu guessed, %zu truncated, %zu wrong\n", row->name,
			      tally.steps, tally.guessed, tally.truncated, tally.wrong);
		assert_in_range(tally.steps, 100, SIZE_MAX);
		assert_int_equal(tally.generated > 500, strstr(row->name, "JIT") != NULL);
		assert_int_equal(tally.wrong, 0);
		assert_in_range(tally.truncated, 0,
				tally.steps * row->max_truncated_permille / 1000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCRATCH_TEST(unwinds_at_every_instruction) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
