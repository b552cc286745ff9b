/*
 * clock_face ORIGIN_MS: spins under a stack that spells the ms since then on the monotonic clock,
 * such as digit_0 > digit_0 > digit_1 > digit_2 > digit_5 > hold. So any profile of it says when
 * its samples were taken.
 */
#include "../workload.h"

#define FIRST_PLACE 10000

static long origin_ms;

NO_FRAME long elapsed_ms(void)
{
	return cpu_time_ms(CLOCK_MONOTONIC) - origin_ms;
}

FRAME void hold(long ms)
{
	while (elapsed_ms() == ms)
		count_to(5000);
}

static void (*const digits[10])(long ms, long place);

NO_FRAME void spell(long ms, long place)
{
	if (place)
		digits[ms / place % 10](ms, place / 10);
	else
		hold(ms);
	keep(NULL);
}

#define FOR_EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define DEFINE_DIGIT(n)                           \
	FRAME void digit_##n(long ms, long place) \
	{                                         \
		spell(ms, place);                 \
	}
#define LIST_DIGIT(n) digit_##n,

FOR_EACH_DIGIT(DEFINE_DIGIT)

static void (*const digits[10])(long ms, long place) = { FOR_EACH_DIGIT(LIST_DIGIT) };

int main(int argc, char **argv)
{
	origin_ms = number_argument(argc, argv, 1, 0);
	wait_for_start();
	for (long ms; (ms = elapsed_ms()) < 10L * FIRST_PLACE;)
		spell(ms, FIRST_PLACE);
	return 0;
}
