/* main > holds_buffer > below_buffer. Unless the buffer IS_FILLED, its pages do not exist. */
#include <string.h>

#include "../workload.h"

#ifndef BUFFER_KIB
#define BUFFER_KIB 32
#endif
#ifndef BURN_MS
#define BURN_MS 200
#endif

FRAME void below_buffer(void)
{
	burn_ms(BURN_MS);
}

FRAME void holds_buffer(void)
{
	char buffer[BUFFER_KIB * 1024];

#ifdef IS_FILLED
	memset(buffer, 1, sizeof(buffer));
#endif
	keep(buffer);
	below_buffer();
}

int main(void)
{
	wait_for_start();
	holds_buffer();
	return 0;
}
