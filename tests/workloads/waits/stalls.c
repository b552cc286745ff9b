/*
 * stalls cpu|wait SECONDS [PERIOD_MS]: a steady service that stalls for 200 ms in each period, by
 * default of 3 s. It prints when each stall began and ended, in seconds since 1970.
 *
 *   cpu   serve > handle_request is busy half of the time, and serve > rebuild_index stalls
 *   wait  serve > query_database naps for 2 ms, and stalls in the same call. So does no other nap.
 */
#include <stdbool.h>
#include <string.h>

#include "../workload.h"

#define STALL_MS 200

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

NO_FRAME void spin_until(double end_s)
{
	while (now_s() < end_s)
		count_to(10000);
}

FRAME void handle_request(void)
{
	spin_until(now_s() + 0.002);
}

FRAME void rebuild_index(void)
{
	spin_until(now_s() + STALL_MS / 1000.0);
}

FRAME void query_database(long ms)
{
	usleep((useconds_t)ms * 1000);
}

FRAME void read_cache(void)
{
	usleep(1000);
}

FRAME void serve(bool waits, bool stalls)
{
	if (!waits)
		(stalls ? rebuild_index : handle_request)();
	if (waits || !stalls)
		query_database(stalls ? STALL_MS : 2);
	if (waits && !stalls)
		read_cache();
}

int main(int argc, char **argv)
{
	double period_s = (double)number_argument(argc, argv, 3, 3000) / 1000;

	if (argc < 3)
		return 1;
	wait_for_start();

	double end_s = now_s() + (double)number_argument(argc, argv, 2, 1),
	       due_s = now_s() + period_s / 2;
	while (now_s() < end_s) {
		double start_s = now_s();
		bool stalls = start_s >= due_s;

		serve(strcmp(argv[1], "wait") == 0, stalls);
		if (stalls)
			printf("%.6f %.6f\n", start_s, now_s());
		due_s += stalls ? period_s : 0;
	}
	return 0;
}
