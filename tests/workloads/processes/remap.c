/* remap: makes a page executable 20,000 times, which overflows an unread ring of mappings. */
#include <sys/mman.h>

#include "../workload.h"

int main(void)
{
	void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 20000; i++) {
		mprotect(page, 4096, PROT_READ | PROT_EXEC);
		mprotect(page, 4096, PROT_READ);
	}
	return 0;
}
