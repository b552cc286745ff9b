/*
 * embed ARGUMENT...: runs Python with these arguments, from main > run_scripts. It is linked with
 * libpython, or else loads the one that -DLIBRARY names.
 */
#include <dlfcn.h>

#include "../workload.h"

#ifdef LIBRARY
FRAME int run_scripts(int argc, char **argv)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}

	int (*python_main)(int, char **) = dlsym(library, "Py_BytesMain");

	return python_main(argc, argv);
}
#else
int Py_BytesMain(int argc, char **argv);

FRAME int run_scripts(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}
#endif

int main(int argc, char **argv)
{
	return run_scripts(argc, argv);
}
