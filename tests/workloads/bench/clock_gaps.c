/*
 * clock_gaps FRAMES FRAME_BYTES MS: reads the clock without pause, under that many frames. Then
 * prints the start and the length, in ns, of each gap between two readings: time that was taken.
 */
#include <alloca.h>

#include "../workload.h"

/* Several readings long, and far shorter than any interrupt. */
#define LEAST_GAP_NS 400
/* A longer one is the turn of another task, and does not count towards MS. */
#define LONGEST_INTERRUPT_NS 500000
#define MAX_GAPS (1 << 18)

struct gap {
	uint64_t start_ns, length_ns;
};

static struct gap gaps[MAX_GAPS];
static int gap_count;

NO_FRAME uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

FRAME void read_clock(long ms)
{
	uint64_t last_ns = now_ns();
	uint64_t end_ns = last_ns + ms * 1000000ULL;

	while (last_ns < end_ns && gap_count < MAX_GAPS) {
		uint64_t reading_ns = now_ns();

		if (reading_ns - last_ns >= LEAST_GAP_NS)
			gaps[gap_count++] = (struct gap){ last_ns, reading_ns - last_ns };
		if (reading_ns - last_ns > LONGEST_INTERRUPT_NS)
			end_ns += reading_ns - last_ns;
		last_ns = reading_ns;
	}
}

FRAME void descend(long frames, long frame_bytes, long ms) /* NOLINT(misc-no-recursion) */
{
	char *locals = alloca(frame_bytes);

	keep(locals);
	if (frames > 1)
		descend(frames - 1, frame_bytes, ms);
	else
		read_clock(ms);
	keep(locals);
}

int main(int argc, char **argv)
{
	/* A page fault would be a gap too. */
	for (int i = 0; i < MAX_GAPS; i++)
		gaps[i].length_ns = 1;

	wait_for_start();
	descend(number_argument(argc, argv, 1, 30), number_argument(argc, argv, 2, 128),
		number_argument(argc, argv, 3, 1000));
	for (int i = 0; i < gap_count; i++)
		printf("%llu %llu\n", (unsigned long long)gaps[i].start_ns,
		       (unsigned long long)gaps[i].length_ns);
	return 0;
}
