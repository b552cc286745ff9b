/*
 * libraries blas|pcre [MS]: main > serve > multiply > OpenBLAS, or main > serve > filter > a
 * pattern that PCRE has compiled.
 */
#include <dlfcn.h>
#include <string.h>

#include "../workload.h"

#define SIDE 300
#define ROW_MAJOR 101
#define AS_IT_IS 111

static void *find(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW), *function = handle ? dlsym(handle, name) : NULL;

	if (!function) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	return function;
}

static void (*dgemm)(int, int, int, int, int, int, double, double *, int, double *, int, double,
		     double *, int);

FRAME void multiply(void)
{
	static double factor[SIDE * SIDE], product[SIDE * SIDE];

	dgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, SIDE, SIDE, SIDE, 1, factor, SIDE, factor, SIDE, 0,
	      product, SIDE);
}

static int (*match)(void *, const char *, size_t, size_t, uint32_t, void *, void *);
static void *pattern, *groups;
static char text[50000];

static void compile(void)
{
	const char *pcre = "libpcre2-8.so.0", *source = "(?i)(\\b[a-f]+) (\\d+)\\1?[x-z]";
	void *(*parse)(const char *, size_t, uint32_t, int *, size_t *, void *) =
		find(pcre, "pcre2_compile_8");
	int (*translate)(void *, uint32_t) = find(pcre, "pcre2_jit_compile_8");
	void *(*make_groups)(uint32_t, void *) = find(pcre, "pcre2_match_data_create_8");
	size_t offset;
	int error;

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = "abc 12 "[i % 7];
	match = find(pcre, "pcre2_match_8");
	groups = make_groups(4, NULL);
	pattern = parse(source, strlen(source), 0, &error, &offset, NULL);
	if (!pattern || translate(pattern, 1))
		exit(1);
}

FRAME void filter(void)
{
	match(pattern, text, sizeof(text), 0, 0, groups, NULL);
}

FRAME void serve(void (*work)(void), long ms)
{
	FOR_CPU_MS(ms)
		work();
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "blas") == 0)
		dgemm = find("libopenblas.so.0", "cblas_dgemm");
	else
		compile();
	wait_for_start();
	serve(dgemm ? multiply : filter, number_argument(argc, argv, 2, 400));
	return 0;
}
