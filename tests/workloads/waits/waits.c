/*
 * waits SCENE...: waits in the ways of the table at the end, one after the other, and prints the
 * time of each call that it makes to do so. `fsync` writes into the working directory.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../stopwatch.h"

#define HOLD_US 200000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int pipe_ends[2];
static atomic_bool is_over;
static _Atomic(pid_t) contender_tid, reader_tid;

static pthread_t start_thread_at(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		exit(1);
	return thread;
}

static void pin(pthread_t thread, int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (pthread_setaffinity_np(thread, sizeof(only), &only))
		exit(1);
}

/* On a starved machine, the hold could be over before the other thread has begun to wait. */
static void hold_once_asleep(const _Atomic(pid_t) *tid)
{
	for (char state = 0; state != 'S'; usleep(1000)) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/task/%d/stat", *tid);
		FILE *stat = *tid ? fopen(path, "re") : NULL;
		if (stat && (fscanf(stat, "%*d (%*[^)]) %c", &state) != 1 || fclose(stat)))
			exit(1);
	}
	usleep(HOLD_US);
}

FRAME void work(long ms)
{
	burn_ms(ms);
}

FRAME void rest(long ms)
{
	usleep(ms * 1000);
}

FRAME void quarter_busy(void)
{
	for (int i = 0; i < 8; i++) {
		TIME_CALL(work, 50);
		TIME_CALL(rest, 150);
	}
}

FRAME void take_lock(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
}

FRAME void *contender(void *lock)
{
	contender_tid = gettid();
	TIME_CALL(take_lock, lock);
	return NULL;
}

FRAME void contend(void)
{
	pthread_mutex_lock(&mutex);
	pthread_t thread = start_thread_at(contender, &mutex);
	hold_once_asleep(&contender_tid);
	contender_tid = 0;
	pthread_mutex_unlock(&mutex);
	pthread_join(thread, NULL);
}

FRAME void *slow_writer(void *unused)
{
	hold_once_asleep(&reader_tid);
	reader_tid = 0;
	close(pipe_ends[1]);
	return NULL;
}

FRAME void read_pipe(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 0)
		exit(1);
}

FRAME void await_writer(void)
{
	if (pipe(pipe_ends))
		exit(1);
	pthread_t thread = start_thread_at(slow_writer, NULL);
	reader_tid = gettid();
	TIME_CALL(read_pipe, pipe_ends[0]);
	pthread_join(thread, NULL);
}

FRAME void flush_file(int fd)
{
	if (fsync(fd))
		exit(1);
}

static long times_blocked(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Prints nothing where fsync never blocks, as on tmpfs. */
FRAME void save(void)
{
	static const char block[64 * 1024] = { 1 };
	int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
	struct stopwatch watch = { 0 };
	long blocked = 0;

	for (int i = 0; i < 2000 && watch.wall_ns - watch.cpu_ns < HOLD_US * 1000LL; i++) {
		if (pwrite(fd, block, sizeof(block), 0) < 0)
			return;
		blocked -= times_blocked();
		stopwatch_start(&watch);
		flush_file(fd);
		stopwatch_stop(&watch);
		blocked += times_blocked();
	}
	if (blocked)
		stopwatch_print(&watch, "flush_file");
}

/* The parent of a vfork waits uninterruptibly, with no need of a disk. */
FRAME void lend_memory(long us)
{
	// NOLINTBEGIN(*.vfork,*.Vfork,bugprone-unsafe-functions,cert-msc*)
	if (vfork() == 0) {
		usleep(us);
		_exit(0);
	}
	// NOLINTEND(*.vfork,*.Vfork,bugprone-unsafe-functions,cert-msc*)
}

FRAME void spawn(void)
{
	TIME_CALL(lend_memory, HOLD_US);
	wait(NULL);
}

/* Until the child is killed. */
FRAME void spawn_for_long(void)
{
	lend_memory(1000000000);
	wait(NULL);
}

FRAME void *rival(void *unused)
{
	while (!is_over)
		;
	return NULL;
}

FRAME void crowded_work(long ms)
{
	burn_ms(ms);
}

/* It leaves the thread on one CPU. */
FRAME void share_cpu(void)
{
	pin(pthread_self(), sched_getcpu());
	is_over = false;
	pthread_t thread = start_thread_at(rival, NULL);
	TIME_CALL(crowded_work, 300);
	is_over = true;
	pthread_join(thread, NULL);
}

FRAME void many_short(long ms)
{
	for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + ms * 1000000;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;)
		usleep(20);
}

FRAME void rare_long(long ms)
{
	usleep(ms * 1000);
}

FRAME void mix_lengths(void)
{
	for (int i = 0; i < 2; i++) {
		TIME_CALL(many_short, 500);
		TIME_CALL(rare_long, 400);
	}
}

FRAME void wake_elsewhere(int times)
{
	while (times--)
		usleep(20000);
}

FRAME void *migrant(void *unused)
{
	TIME_CALL(wake_elsewhere, 25);
	is_over = true;
	rest(50); /* It is not moved after its end, when its id means the caller. */
	return NULL;
}

FRAME void migrate(void)
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	is_over = false;
	pthread_t thread = start_thread_at(migrant, NULL);
	for (int cpu = 0; !is_over; cpu = (cpu + 1) % CPU_SETSIZE) {
		if (CPU_ISSET(cpu, &allowed)) {
			pin(thread, cpu);
			usleep(15000);
		}
	}
	pthread_join(thread, NULL);
}

FRAME void await_release(void)
{
	wait_for_start();
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "quarter", quarter_busy }, { "mutex", contend },   { "pipe", await_writer },
	{ "fsync", save },	     { "vfork", spawn },     { "crowd", share_cpu },
	{ "lengths", mix_lengths },  { "migrate", migrate }, { "long-vfork", spawn_for_long },
};

int main(int argc, char **argv)
{
	await_release();
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
			if (!strcmp(argv[i], scenes[j].name))
				scenes[j].play();
	return 0;
}
