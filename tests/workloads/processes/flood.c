/*
 * flood MS [LIBRARY]: maps and unmaps its own file as code for MS, in main > remap. Then it runs
 * the library, which may lie where the flood was, for MS.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "../workload.h"

#define MAPPING_BYTES (64 << 10)

FRAME void remap(long ms)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	FOR_CPU_MS(ms) {
		for (int i = 0; i < 100; i++)
			munmap(mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0),
			       MAPPING_BYTES);
	}
	close(fd);
}

int main(int argc, char **argv)
{
	long ms = number_argument(argc, argv, 1, 1000);

	wait_for_start();
	remap(ms);
	if (argc > 2)
		((void (*)(long))dlsym(dlopen(argv[2], RTLD_NOW), "run"))(ms);
	return 0;
}
