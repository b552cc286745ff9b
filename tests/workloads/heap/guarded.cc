// Allocates and throws, also from within operator new, under a seccomp filter that kills on any
// call that it does not need. It says "busy", goes on until SIGUSR1, and then prints what it saw.
#include <csignal>
#include <cstddef>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <new>
#include <stdexcept>
#include <string>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <vector>

#include "../workload.h"

static const int status_of_success = 7;
static volatile sig_atomic_t is_ending;

static void confine()
{
	std::vector<sock_filter> filter = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						     offsetof(seccomp_data, nr)) };

	for (unsigned int call :
	     { SYS_read, SYS_write, SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_madvise,
	       SYS_futex, SYS_rt_sigreturn, SYS_exit_group, SYS_clock_gettime, SYS_sched_yield }) {
		filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
		filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
	}
	filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));

	sock_fprog program = { static_cast<unsigned short>(filter.size()), filter.data() };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		exit(1);
}

FRAME size_t caught_from_new()
{
	volatile size_t too_much = SIZE_MAX / 4;

	try {
		keep(::operator new(too_much));
	} catch (const std::length_error &error) {
		return std::string(error.what()).size();
	}
	return 0;
}

FRAME size_t sum_of_round()
{
	std::vector<std::string> texts;
	size_t sum = caught_from_new();

	for (size_t size = 1; size < 300000; size *= 3)
		texts.emplace_back(size, static_cast<char>('a' + size % 26));
	for (const std::string &text : texts)
		sum += text.size() * static_cast<size_t>(text.back());
	return sum;
}

int main()
{
	std::set_new_handler([] { throw std::length_error("there is not that much memory"); });
	signal(SIGUSR1, [](int) { is_ending = 1; });

	size_t first = sum_of_round(), wrong = 0;
	wait_for_start();
	confine();
	for (int round = 0; !is_ending; round++) {
		wrong += sum_of_round() != first;
		if (round == 20 && (puts("busy") < 0 || fflush(stdout)))
			return 1;
	}
	printf("%zu, and %zu wrong\n", first, wrong);
	fflush(stdout);
	_exit(status_of_success);
}
