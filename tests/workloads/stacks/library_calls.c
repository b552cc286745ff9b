/* library_calls WHAT: main > call_WHAT > the C library, for memset, qsort, clock or getpid. */
#include <string.h>

#include "../workload.h"

#define WORK_MS 250

FRAME void call_memset(void)
{
	static char buffer[4 << 20];

	FOR_CPU_MS(WORK_MS) {
		memset(buffer, 1, sizeof(buffer));
		keep(buffer);
	}
}

FRAME int compare(const void *a, const void *b)
{
	count_to(200);
	return *(const int *)a - *(const int *)b;
}

FRAME void call_qsort(void)
{
	static int numbers[1000];

	FOR_CPU_MS(WORK_MS) {
		for (int i = 0; i < 1000; i++)
			numbers[i] = i * 7919 % 1000;
		qsort(numbers, 1000, sizeof(numbers[0]), compare);
	}
}

FRAME void call_clock(void)
{
	struct timespec now;

	FOR_CPU_MS(WORK_MS)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME void call_getpid(void)
{
	FOR_CPU_MS(WORK_MS)
		for (int i = 0; i < 1000; i++)
			getpid();
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";

	wait_for_start();
	if (strcmp(what, "memset") == 0)
		call_memset();
	else if (strcmp(what, "qsort") == 0)
		call_qsort();
	else if (strcmp(what, "clock") == 0)
		call_clock();
	else if (strcmp(what, "getpid") == 0)
		call_getpid();
	else
		return 2;
	return 0;
}
