/* gcc makes a copy of scale() for the constant that it is always called with. */
#include "../workload.h"

__attribute__((noinline)) static void scale(int count)
{
	count_to(count);
}

int main(void)
{
	wait_for_start();
	FOR_CPU_MS(200)
		scale(500000);
	return 0;
}
