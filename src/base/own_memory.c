#include "base/own_memory.h"

#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io/small_file.h"
#include "base/macros.h"

static size_t read_bytes(const char *key)
{
	char status[4096];

	small_file_read("/proc/self/status", status, sizeof(status));

	const char *line = strstr(status, key);
	return line ? strtoul(line + strlen(key), NULL, 10) * KIB : 0;
}

size_t own_memory_peak_bytes(void)
{
	return read_bytes("\nVmHWM:");
}

size_t own_memory_resident_bytes(void)
{
	return read_bytes("\nVmRSS:");
}

/* Not code, in which a debugger or a probe may have changed a page. */
static int drop_constants(struct dl_phdr_info *program, size_t size, void *context)
{
	uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);

	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uintptr_t address = program->dlpi_addr + segment->p_vaddr;
		uintptr_t start = (address + ~page_mask) & page_mask;
		uintptr_t end = (address + segment->p_filesz) & page_mask;

		if (segment->p_type == PT_LOAD && segment->p_flags == PF_R && start < end)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 1; /* the first object is the program itself */
}

void own_memory_shed(void)
{
	malloc_trim(0);
	dl_iterate_phdr(drop_constants, NULL);
}
