/* blocks WAY: uses memory in one of several ways, in blocks so large that each has a stack. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../workload.h"

#define MIB ((size_t)1 << 20)
#define COUNT 40
#define JOB_COUNT 3
#define SMALL_COUNT 80000 /* more than hostprof's table holds */

static void *blocks[COUNT];
static void *earlier_mapped[COUNT], *earlier_reserved[COUNT];
static void *volatile last;

/* NOLINTBEGIN(bugprone-macro-parentheses): it defines a function */
#define ALLOCATOR(name, expression)  \
	FRAME void *name(void *old)  \
	{                            \
		last = (expression); \
		return last;         \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define MAP(protection) mmap(NULL, MIB, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

ALLOCATOR(kept, malloc(MIB))
ALLOCATOR(passed_on, malloc(MIB))
ALLOCATOR(in_child, malloc(MIB))
ALLOCATOR(first_size, malloc(MIB))
ALLOCATOR(grown, realloc(old, 3 * MIB))
ALLOCATOR(shrunk, realloc(old, MIB / 2))
ALLOCATOR(refused, realloc(old, SIZE_MAX / 4))
ALLOCATOR(mapped, MAP(PROT_READ | PROT_WRITE))
ALLOCATOR(halved, MAP(PROT_READ | PROT_WRITE))
ALLOCATOR(reserved, MAP(PROT_NONE))
ALLOCATOR(remapped, mremap(old, MIB, 2 * MIB, MREMAP_MAYMOVE))
ALLOCATOR(committed, mprotect(old, MIB, PROT_READ | PROT_WRITE) ? NULL : old)
ALLOCATOR(small, malloc(16))

static void *free_blocks(void *unused)
{
	for (int i = 0; i < COUNT; i++)
		free(blocks[i]);
	return NULL;
}

static void free_in_thread(void)
{
	pthread_t thread;

	for (int i = 0; i < COUNT; i++) {
		blocks[i] = passed_on(NULL);
		kept(NULL);
	}
	pthread_create(&thread, NULL, free_blocks, NULL);
	pthread_join(thread, NULL);
}

static void reallocate(void)
{
	for (int i = 0; i < COUNT; i++) {
		grown(first_size(NULL));
		shrunk(first_size(NULL));
		refused(kept(NULL));
	}
}

static sigset_t block_usr1(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signals;
}

static void await_usr1(const sigset_t *signals)
{
	free(small(NULL));
	printf("%d\n", getpid());
	fflush(stdout);
	sigwaitinfo(signals, NULL);
}

/* The child frees its copies of the parent's blocks, and allocates, once it has SIGUSR1. */
static void fork_child(void)
{
	sigset_t signals = block_usr1();

	for (int i = 0; i < COUNT; i++)
		blocks[i] = kept(NULL);
	if (fork()) {
		wait(NULL);
		return;
	}
	await_usr1(&signals);
	free_blocks(NULL);
	for (int i = 0; i < COUNT / 2; i++)
		in_child(NULL);
}

static void map(void)
{
	for (int i = 0; i < COUNT; i++) {
		kept(NULL); /* which the allocator maps */
		mapped(NULL);
		munmap(mapped(NULL), MIB);
		remapped(mapped(NULL));
		munmap(halved(NULL), MIB / 2);
		reserved(NULL);
	}
}

static void protect(void)
{
	for (int i = 0; i < COUNT; i++) {
		committed(committed(reserved(NULL)));
		mprotect(committed(reserved(NULL)), MIB, PROT_NONE);
		mprotect(halved(NULL), MIB / 2, PROT_NONE);
		mprotect(mapped(NULL), MIB, PROT_READ);
	}
}

static void grow_earlier_mappings(void)
{
	for (int i = 0; i < COUNT; i++) {
		committed(earlier_mapped[i]);
		remapped(earlier_mapped[i]);
		committed(earlier_reserved[i]);
	}
}

/* Each child waits for SIGUSR1, allocates and ends. */
static void run_jobs(void)
{
	sigset_t signals = block_usr1();

	for (int job = 0; job < JOB_COUNT; job++) {
		if (fork() == 0) {
			await_usr1(&signals);
			for (int i = 0; i < COUNT; i++)
				in_child(NULL);
			_exit(0);
		}
		wait(NULL);
	}
}

static void fill_table(void)
{
	for (int i = 0; i < SMALL_COUNT; i++) {
		small(NULL);
		usleep(200); /* or the stacks would be thinned */
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "thread", free_in_thread }, { "realloc", reallocate },
		     { "fork", fork_child },	   { "map", map },
		     { "protect", protect },	   { "earlier", grow_earlier_mappings },
		     { "jobs", run_jobs },	   { "fill", fill_table } };

	for (int i = 0; i < COUNT; i++) {
		earlier_mapped[i] = MAP(PROT_READ | PROT_WRITE);
		earlier_reserved[i] = MAP(PROT_NONE);
	}
	wait_for_start();
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		if (argc == 2 && strcmp(argv[1], ways[i].name) == 0) {
			ways[i].run();
			return 0;
		}
	}
	return 2;
}
