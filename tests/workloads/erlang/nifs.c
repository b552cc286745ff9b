/* The NIFs of natives.erl. Debian has erl_nif.h in another package, so this has the little it
 * needs. */
#include <stddef.h>
#include <time.h>

#define DIRTY_CPU_BOUND 1

typedef unsigned long term;
term enif_make_atom(void *environment, const char *name);

struct function {
	const char *name;
	unsigned int arity;
	term (*call)(void *environment, int count, const term *arguments);
	unsigned int flags;
};

struct entry {
	int major, minor;
	const char *module;
	int function_count;
	const struct function *functions;
	void *load, *reload, *upgrade, *unload;
	const char *variant;
	unsigned int options;
	size_t resource_type_bytes;
	const char *oldest_erts;
};

static __attribute__((noinline)) void crunch(void)
{
	for (volatile int i = 0; i < 3000000; i++)
		;
}

static term plain_nif(void *environment, int count, const term *arguments)
{
	crunch();
	return enif_make_atom(environment, "ok");
}

static term dirty_nif(void *environment, int count, const term *arguments)
{
	crunch();
	nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	return enif_make_atom(environment, "ok");
}

const struct entry *nif_init(void);

const struct entry *nif_init(void)
{
	static const struct function functions[] = {
		{ "nif", 0, plain_nif, 0 },
		{ "dirty_nif", 0, dirty_nif, DIRTY_CPU_BOUND },
	};
	static const struct entry entry = { 2,
					    14,
					    "natives",
					    2,
					    functions,
					    .variant = "beam.vanilla",
					    .options = 1,
					    .oldest_erts = "erts-10.0" };

	return &entry;
}
