/* stalled_malloc: its own malloc stalls, as at a memory limit, and then maps the 8 MiB it returns.
 */
#include <sys/mman.h>

#include "../workload.h"

#define BLOCK_BYTES (8 << 20)
#define STALL_S 11 /* over 1,024 jiffies at any HZ */

__attribute__((noinline)) void *malloc(size_t size)
{
	if (size == BLOCK_BYTES)
		sleep(STALL_S);
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((noinline)) void free(void *ptr)
{
	keep(ptr);
}

int main(void)
{
	wait_for_start();
	keep(malloc(BLOCK_BYTES));
}
