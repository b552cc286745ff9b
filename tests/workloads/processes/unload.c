/*
 * unload LIBRARY [early]: main > the library's run; then unloads it, says "unloaded", and works on.
 * With early, the library is loaded before "ready".
 */
#include <dlfcn.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

	wait_for_start();
	if (!library)
		library = dlopen(argv[1], RTLD_NOW);
	if (!library)
		return 1;

	void (*run)(long ms) = dlsym(library, "run");

	run(200);
	dlclose(library);
	puts("unloaded");
	fflush(stdout);
	for (;;) {
		burn_ms(5);
		usleep(20000);
	}
}
