/* exec_loop PROGRAM [ARGUMENT...]: runs the program again and again, and prints a dot each time. */
#include <sys/wait.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	for (;;) {
		pid_t pid = fork();
		int status;

		if (pid == 0) {
			execv(argv[1], argv + 1);
			_exit(127);
		}
		if (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0 ||
		    write(STDOUT_FILENO, ".", 1) != 1)
			return 1;
	}
}
