/*
 * bpf_programs MS: loads and runs BPF programs that are attached to nothing. main > run_early runs
 * one that is loaded before "ready"; run_first and run_second each load, run and unload their own.
 * Prints the line of /proc/kallsyms for each.
 */
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "../workload.h"

#define INSTRUCTIONS 2000

/* It calls a second function, so that the program's tag is not that of its first. */
static const struct bpf_insn ending[4] = {
	{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
	{ .code = BPF_JMP | BPF_EXIT },
	{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
	{ .code = BPF_JMP | BPF_EXIT },
};

static int load(const char *name)
{
	static struct bpf_insn code[INSTRUCTIONS] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K } };
	union bpf_attr attr;

	for (int i = 1; i < INSTRUCTIONS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = name[0] };
	memcpy(code + INSTRUCTIONS - 4, ending, sizeof(ending));

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = INSTRUCTIONS;
	attr.license = (uintptr_t)(const char *)"MIT";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s_%d", name, getpid());

	int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	if (fd < 0) {
		perror("load");
		exit(1);
	}
	return fd;
}

static void print_symbol(const char *name)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024], end[32];

	snprintf(end, sizeof(end), "_%s_%d\t", name, getpid());
	while (file && fgets(line, sizeof(line), file)) {
		if (strstr(line, end))
			fputs(line, stdout);
	}
	if (file)
		fclose(file);
}

NO_FRAME void run_and_unload(int fd, const char *name, long ms)
{
	char packet[64] = { 0 };
	union bpf_attr attr;

	FOR_CPU_MS(ms) {
		memset(&attr, 0, sizeof(attr));
		attr.test.prog_fd = fd;
		attr.test.data_in = (uintptr_t)packet;
		attr.test.data_size_in = sizeof(packet);
		attr.test.repeat = 1000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) < 0) {
			perror("run");
			exit(1);
		}
	}
	print_symbol(name);
	close(fd);
}

FRAME void run_early(int fd, long ms)
{
	run_and_unload(fd, "early", ms);
}

FRAME void run_first(long ms)
{
	run_and_unload(load("first"), "first", ms);
}

FRAME void run_second(long ms)
{
	run_and_unload(load("second"), "second", ms);
}

int main(int argc, char **argv)
{
	long ms = number_argument(argc, argv, 1, 200);
	int early = load("early");

	wait_for_start();
	run_early(early, ms);
	run_first(ms);
	run_second(ms);
	return 0;
}
