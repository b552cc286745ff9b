/* lua_threads LIBRARY SCRIPT ARG: two threads run the script, each in a state of its own. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "../workload.h"

static void *library;
static char code[4096];

static void *run_script(void *unused)
{
	void *(*new_state)(void) = dlsym(library, "luaL_newstate");
	void (*open_libraries)(void *) = dlsym(library, "luaL_openlibs");
	int (*load)(void *, const char *) = dlsym(library, "luaL_loadstring");
	void (*call)(void *, int, int) = dlsym(library, "lua_call");
	void *state = new_state();

	open_libraries(state);
	if (load(state, code) == 0)
		call(state, 0, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
	if (!library)
		return 1;
	snprintf(code, sizeof(code), "arg = { [0] = '%s', %s, 'at-once' } dofile(arg[0])", argv[2],
		 argv[3]);
	wait_for_start();
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, run_script, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
