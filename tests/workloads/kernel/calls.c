/*
 * calls [ROUNDS [THREADS]]: in each round, often() calls getppid 900 times and seldom() 300, by way
 * of ask(). With THREADS, each of so many threads does that.
 * calls fork: a child does rounds until it is killed.
 * calls orphan: the main thread leaves, and another does one round at SIGUSR1.
 * calls compat: makes the 32-bit call that has getppid's number, and then one round.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../workload.h"

#define MAX_THREADS 64

FRAME void ask(void)
{
	getppid();
}

FRAME void often(void)
{
	ask();
}

FRAME void seldom(void)
{
	ask();
}

/* Every fourth call is seldom's, which taking each Nth would get wrong. */
FRAME void *work(void *rounds)
{
	for (long i = 0; i < 300 * *(long *)rounds; i++) {
		for (int j = 0; j < 3; j++)
			often();
		seldom();
	}
	return NULL;
}

FRAME void spawn(void)
{
	if (fork() == 0) {
		printf("%d\n", getpid());
		fflush(stdout);
		for (;;) {
			seldom();
			usleep(1000);
		}
	}
	wait(NULL);
}

FRAME void *work_at_signal(void *signals)
{
	sigwaitinfo(signals, NULL);
	work(&(long){ 1 });
	exit(0);
}

FRAME void leave_a_thread(void)
{
	static sigset_t signals;
	pthread_t thread;

	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	pthread_create(&thread, NULL, work_at_signal, &signals);
	pthread_exit(NULL);
}

/* It is iopl there, which refuses that level. */
FRAME void call_as_32_bit(void)
{
#ifdef __x86_64__
	long number = SYS_getppid;

	__asm__ volatile("int $0x80" : "+a"(number) : "b"(99) : "r8", "r9", "r10", "r11", "memory");
#endif
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long rounds = number_argument(argc, argv, 1, 1) ?: 1;
	long thread_count = number_argument(argc, argv, 2, 0) % MAX_THREADS;
	pthread_t threads[MAX_THREADS];

	wait_for_start();
	if (strcmp(mode, "fork") == 0) {
		spawn();
		return 0;
	}
	if (strcmp(mode, "orphan") == 0)
		leave_a_thread();
	if (strcmp(mode, "compat") == 0)
		call_as_32_bit();
	if (!thread_count)
		work(&rounds);
	for (long i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, work, &rounds);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
