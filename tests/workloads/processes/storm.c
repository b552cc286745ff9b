/*
 * storm COUNT PROGRAM [ARGUMENT...]: runs the program COUNT times, one after another and without
 * output. Then prints the CPU time of it all, in ms.
 */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../workload.h"

static int run(char **command)
{
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		execvp(command[0], command);
		_exit(127);
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid ? status : -1;
}

int main(int argc, char **argv)
{
	struct rusage used;

	wait_for_start();
	long start_ms = cpu_time_ms(CLOCK_PROCESS_CPUTIME_ID);

	for (long left = number_argument(argc, argv, 1, 0); left > 0; left--)
		if (run(argv + 2) != 0)
			return 1;

	getrusage(RUSAGE_CHILDREN, &used);
	printf("%ld\n", cpu_time_ms(CLOCK_PROCESS_CPUTIME_ID) - start_ms +
				(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 +
				(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000);
	return 0;
}
