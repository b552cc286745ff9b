/* same_pid MS PROGRAM...: runs each `PROGRAM MS` in turn, all under the pid of the first. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	pid_t pid = 0;

	wait_for_start();
	for (int i = 2; i < argc; i++) {
		struct clone_args args = { .exit_signal = SIGCHLD };
		int status;

		if (pid) {
			args.set_tid = (uintptr_t)&pid;
			args.set_tid_size = 1;
		}
		pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
		if (pid == 0) {
			execl(argv[i], argv[i], argv[1], NULL);
			_exit(127);
		}
		if (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0)
			return 1;
	}
	return 0;
}
