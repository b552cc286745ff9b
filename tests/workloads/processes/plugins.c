/* plugins MS LIBRARY...: loads, runs and unloads each in turn, so that they share addresses. */
#include <dlfcn.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	wait_for_start();
	for (int i = 2; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		if (!library)
			return 1;
		((void (*)(long))dlsym(library, "run"))(number_argument(argc, argv, 1, 0));
		dlclose(library);
	}
	return 0;
}
