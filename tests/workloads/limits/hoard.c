/* hoard MB: takes that much memory, or dies of it. */
#include <string.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	wait_for_start();
	for (long left = number_argument(argc, argv, 1, 256); left > 0; left--) {
		static void *newest;

		newest = malloc(1 << 20);
		if (!newest)
			return 1;
		keep(memset(newest, 1, 1 << 20));
	}
	return 0;
}
