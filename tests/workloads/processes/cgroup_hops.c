/*
 * cgroup_hops FIRST SECOND THIRD: goes round those cgroup.procs files. It works in each, and in
 * the third that is main > inside. Prints the milliseconds of that.
 */
#include <fcntl.h>

#include "../workload.h"

#define ROUNDS 12
#define INSIDE_MS 40

static void enter(const char *path)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, "0", 1) < 0)
		_exit(1);
	close(fd);
}

FRAME void inside(void)
{
	burn_ms(INSIDE_MS);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	wait_for_start();
	for (int i = 0; i < ROUNDS; i++) {
		enter(argv[1]);
		burn_ms(5);
		enter(argv[2]);
		burn_ms(60); /* until the kernel has freed the first's set of cgroups */
		enter(argv[3]);
		inside();
	}
	printf("%d\n", ROUNDS * INSIDE_MS);
	return 0;
}
