/*
 * lease FILE [map]: holds a write lease on FILE, and with "map" runs with it mapped as code. SIGIO
 * kills it if anybody opens the file. It exits with 0 if the lease is still whole at the end.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "../workload.h"

FRAME void hold(void)
{
	burn_ms(300);
}

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);

	if (fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
		return 2;
	wait_for_start();
	if (argc > 2 && mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		return 2;
	hold();
	return fcntl(fd, F_GETLEASE) != F_WRLCK;
}
