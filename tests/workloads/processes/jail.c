/*
 * jail ROOT before|after OUTER INNER: loads the library OUTER, changes its root without an exec,
 * and loads INNER there, before or after it is told to start. Then it runs both.
 */
#include <dlfcn.h>
#include <string.h>

#include "../workload.h"

FRAME void run_library(void *library)
{
	((void (*)(long))dlsym(library, "run"))(200);
}

int main(int argc, char **argv)
{
	if (argc < 5)
		return 1;

	void *outer = dlopen(argv[3], RTLD_NOW);
	int is_early = strcmp(argv[2], "before") == 0;

	if (!is_early)
		wait_for_start();
	if (!outer || chroot(argv[1]) < 0 || chdir("/") < 0)
		return 1;

	void *inner = dlopen(argv[4], RTLD_NOW);
	if (!inner)
		return 1;
	if (is_early)
		wait_for_start();
	run_library(outer);
	run_library(inner);
	return 0;
}
