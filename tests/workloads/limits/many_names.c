/* many_names COUNT: works for a moment under each of so many names. */
#include <sys/prctl.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	wait_for_start();
	for (long i = 0; i < number_argument(argc, argv, 1, 100); i++) {
		char name[32];

		snprintf(name, sizeof(name), "name-%ld", i);
		prctl(PR_SET_NAME, name);
		FOR_CPU_MS(3)
			count_to(10000);
	}
	return 0;
}
