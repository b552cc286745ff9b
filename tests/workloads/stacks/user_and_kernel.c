/* Spends as long in main > compute as in the kernel, under main > read_zeroes > read. */
#include <fcntl.h>

#include "../workload.h"

#define PART_MS 200

FRAME void compute(void)
{
	burn_ms(PART_MS);
}

FRAME void read_zeroes(int fd)
{
	static char buffer[1 << 20];

	FOR_CPU_MS(PART_MS)
		if (read(fd, buffer, sizeof(buffer)) < 0)
			abort();
}

int main(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	wait_for_start();
	compute();
	read_zeroes(fd);
	return 0;
}
