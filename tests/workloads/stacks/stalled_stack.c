/* Sleeps under a page of stack that makes whoever reads it wait for ever. Needs userfaultfd. */
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../workload.h"

int main(void)
{
	char room[32768];
	uintptr_t size = (uintptr_t)getpagesize();
	char *page = room + (size - (uintptr_t)room % size);
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { .range = { (uintptr_t)page, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	int fd = (int)syscall(SYS_userfaultfd, 0);

	if (2 * size > sizeof(room) || fd < 0 || ioctl(fd, UFFDIO_API, &api) ||
	    madvise(page, size, MADV_DONTNEED) || ioctl(fd, UFFDIO_REGISTER, &range))
		prctl(PR_SET_NAME, "unable");
	wait_for_start();
	_exit(0);
}
