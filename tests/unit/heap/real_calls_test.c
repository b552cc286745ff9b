/*
 * Real allocators at work, with a breakpoint on every site. The tracer reads the sites as the BPF
 * program does, and must come to the block and the size that the workload says it got.
 */
#include "listing.h"

#ifdef __x86_64__
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/table.h"

#define INT3 0xcc

struct breakpoint {
	enum heap_site kind;
	uint8_t original;
};

struct tracer {
	pid_t pid;
	struct table breakpoints;
	uint64_t call_sp, call_size, result_at; /* call_sp is 0 between calls */
	uint64_t block, size; /* of the last call; the size is 0 if it freed */
};

static uint8_t swap_byte(pid_t pid, uint64_t addr, uint8_t byte)
{
	uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, pid, addr, 0);

	assert_int_equal(ptrace(PTRACE_POKETEXT, pid, addr, (word & ~0xffUL) | byte), 0);
	return (uint8_t)word;
}

static void place_breakpoints(struct tracer *tracer)
{
	AUTO(pclose)
	FILE *maps = command_output(
		"awk '$2 ~ /x/ && $6 ~ /^\\// { sub(/-/, \" \"); print $1, $2, $4, $7 }' /proc/%d/maps",
		tracer->pid);

	for (char line[512], *rest; fgets(line, sizeof(line), maps);) {
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest, &rest, 16);
		uint64_t offset = strtoull(rest, &rest, 16);

		rest[strcspn(rest, "\n")] = '\0';
		struct allocator_sites sites = sites_of(rest + 1);
		vector_for_each(site, &sites.list) {
			uint64_t addr = start + site->file_offset - offset;

			assert_in_range(addr, start, end - 1);
			*(struct breakpoint *)table_insert(&tracer->breakpoints, &addr, NULL) =
				(struct breakpoint){ site->kind,
						     swap_byte(tracer->pid, addr, INT3) };
		}
		allocator_sites_done(&sites);
	}
}

static uint64_t size_asked(enum heap_site kind, const struct user_regs_struct *regs)
{
	if (kind == HEAP_SITE_POSIX_MEMALIGN || kind == HEAP_SITE_MREMAP)
		return regs->rdx;
	if (kind == HEAP_SITE_CALLOC)
		return regs->rdi * regs->rsi;
	return kind == HEAP_SITE_MALLOC ? regs->rdi : regs->rsi;
}

static void see_site(struct tracer *tracer, enum heap_site kind,
		     const struct user_regs_struct *regs)
{
	if (kind == HEAP_SITE_RETURN || kind == HEAP_SITE_HAND_OFF) {
		if (regs->rsp != tracer->call_sp)
			return;
		tracer->block = kind == HEAP_SITE_RETURN ? regs->rax : regs->rdi;
		if (tracer->result_at)
			tracer->block = ptrace(PTRACE_PEEKDATA, tracer->pid, tracer->result_at, 0);
		tracer->size = tracer->call_size;
		tracer->call_sp = 0;
	} else if (regs->rsp < tracer->call_sp || kind == HEAP_SITE_MPROTECT) {
		return;
	} else if (kind == HEAP_SITE_FREE || kind == HEAP_SITE_MUNMAP) {
		/* Not what a free does in its turn. */
		if (!tracer->block) {
			tracer->block = regs->rdi;
			tracer->size = 0;
		}
	} else if (!tracer->block) {
		tracer->call_sp = regs->rsp;
		tracer->call_size = size_asked(kind, regs);
		tracer->result_at = kind == HEAP_SITE_POSIX_MEMALIGN ? regs->rdi : 0;
	}
}

/* False once it has exited. */
static bool resume(pid_t pid, enum __ptrace_request how)
{
	int status;

	assert_int_equal(ptrace(how, pid, 0, 0), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(status == 0 || (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP));
	return status != 0;
}

static pid_t start_until_first_report(void)
{
	pid_t pid = fork();

	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execl("./program", "program", NULL);
		_exit(1);
	}
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_int_equal(ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL), 0);
	assert_true(resume(pid, PTRACE_CONT));
	return pid;
}

static void trace(const char *name)
{
	struct tracer tracer = { .pid = start_until_first_report(),
				 .breakpoints = TABLE_OF(uint64_t, struct breakpoint) };
	size_t reports = 0;

	place_breakpoints(&tracer);
	while (resume(tracer.pid, PTRACE_CONT)) {
		struct user_regs_struct regs;

		assert_int_equal(ptrace(PTRACE_GETREGS, tracer.pid, 0, &regs), 0);

		uint64_t addr = --regs.rip;
		const struct breakpoint *hit = table_find(&tracer.breakpoints, &addr);
		if (hit) {
			see_site(&tracer, hit->kind, &regs);
			swap_byte(tracer.pid, addr, hit->original);
			assert_int_equal(ptrace(PTRACE_SETREGS, tracer.pid, 0, &regs), 0);
			assert_true(resume(tracer.pid, PTRACE_SINGLESTEP));
			swap_byte(tracer.pid, addr, INT3);
			continue;
		}
		if (tracer.call_sp || tracer.block != regs.rdi || tracer.size != regs.rsi)
			fail_msg("%s, call %zu: %llu bytes at %#llx, but saw %lu at %#lx", name,
				 reports, regs.rsi, regs.rdi, tracer.size, tracer.block);
		tracer.block = tracer.size = 0;
		reports++;
	}
	assert_true(reports > 300);
	table_done(&tracer.breakpoints);
}

static char *workload;

static void every_call_is_seen_with_its_result(void **state)
{
	static const struct {
		const char *name, *compiler, *libraries;
	} cases[] = {
		{ "glibc, and libstdc++", "gcc", "-lstdc++" },
		{ "static glibc", "gcc -static", "" },
		{ "musl", "musl-gcc", "" },
		{ "static musl", "musl-gcc -static", "" },
		{ "jemalloc", "gcc", "-ljemalloc" },
		{ "jemalloc linked in", "gcc -Wl,-S,-u,_Znwm",
		  "-l:libjemalloc_pic.a -lstdc++ -lm" },
		{ "tcmalloc", "gcc", "-l:libtcmalloc_minimal.so.4" },
		{ "mimalloc", "gcc", "-lmimalloc" },
	};

	run_command("gcc -D_GNU_SOURCE -O1 -fPIC -fno-builtin -c %s -o program.o", workload);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		run_command("%s program.o -Wl,--no-as-needed %s -o program", cases[i].compiler,
			    cases[i].libraries);
		trace(cases[i].name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCRATCH_TEST(every_call_is_seen_with_its_result) };

	workload = realpath("tests/workloads/heap/every_call.c", NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
static void the_tracer_is_for_x86(void **state)
{
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_tracer_is_for_x86) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
