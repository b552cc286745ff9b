/* many_mappings [late]: maps its own file 5,000 times, before or after "ready"; main > crowded. */
#include <fcntl.h>
#include <sys/mman.h>

#include "../workload.h"

FRAME void crowded(void)
{
	burn_ms(200);
}

static void map_many(const char *path)
{
	int fd = open(path, O_RDONLY);

	for (int i = 0; i < 5000; i++)
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			_exit(1);
	close(fd);
}

int main(int argc, char **argv)
{
	if (argc == 1)
		map_many(argv[0]);
	wait_for_start();
	if (argc > 1)
		map_many(argv[0]);
	crowded();
	return 0;
}
