/* reload FIRST OTHER: writes each in turn to ./plugin.so, and runs it from a caller of its own. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include "../workload.h"

NO_FRAME void load_and_run(const char *source)
{
	unlink("plugin.so");

	int from = open(source, O_RDONLY), to = open("plugin.so", O_WRONLY | O_CREAT, 0755);
	sendfile(to, from, NULL, 1 << 20);
	close(from);
	close(to);

	void *library = dlopen("./plugin.so", RTLD_NOW);
	if (!library)
		exit(1);
	((void (*)(void))dlsym(library, "run_briefly"))();
	dlclose(library);
}

FRAME void call_first(const char *source)
{
	load_and_run(source);
}

FRAME void call_other(const char *source)
{
	load_and_run(source);
}

int main(int argc, char **argv)
{
	for (int i = 0; argc == 3 && i < 1500; i++) {
		call_first(argv[1]);
		call_other(argv[2]);
	}
	return 0;
}
