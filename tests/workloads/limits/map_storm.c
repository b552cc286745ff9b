/*
 * map_storm MAPS CHILDREN [FILE]: maps and unmaps so many pages of code, each at a new address.
 * Then it forks children that map one more each, and ends in main > afterwards while they live.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../workload.h"

#define FIRST_PLACE ((char *)0x2000000000)
#define PAGE_BYTES ((size_t)getpagesize())

static void *map_code(char *place, int fd)
{
	return mmap(place, PAGE_BYTES, PROT_READ | PROT_EXEC,
		    MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
}

FRAME void afterwards(void)
{
	burn_ms(1500);
}

int main(int argc, char **argv)
{
	int fd = argc > 3 ? open(argv[3], O_RDONLY) : -1, alive[2];
	char byte;

	wait_for_start();
	for (long i = 0; i < number_argument(argc, argv, 1, 0); i++) {
		munmap(map_code(FIRST_PLACE + 2 * PAGE_BYTES * (size_t)i, fd), PAGE_BYTES);
		/* A ring that overflows would have the profiler forget them all. */
		if (i % (fd < 0 ? 200 : 10) == 0)
			usleep(fd < 0 ? 3000 : 1000);
	}
	if (pipe(alive) < 0)
		return 1;
	for (long i = 0; i < number_argument(argc, argv, 2, 0); i++) {
		if (fork() == 0) {
			close(alive[1]);
			map_code(NULL, -1);
			_exit((int)read(alive[0], &byte, 1));
		}
	}
	afterwards();
	close(alive[1]);
	while (wait(NULL) > 0)
		;
	return 0;
}
