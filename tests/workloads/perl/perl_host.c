/* perl_host SCRIPT ARG...: makes an interpreter, leaves it to another thread, and spins in C. */
#include <EXTERN.h>
#include <perl.h>

static volatile bool is_done;

static void *run_script(void *my_perl)
{
	PERL_SET_CONTEXT(my_perl);
	perl_run(my_perl);
	is_done = true;
	return NULL;
}

int main(int argc, char **argv, char **environment)
{
	pthread_t thread;

	PERL_SYS_INIT3(&argc, &argv, &environment);

	PerlInterpreter *my_perl = perl_alloc();
	perl_construct(my_perl);
	if (perl_parse(my_perl, NULL, argc, argv, NULL) ||
	    pthread_create(&thread, NULL, run_script, my_perl))
		return 1;
	while (!is_done)
		;
	return pthread_join(thread, NULL);
}
