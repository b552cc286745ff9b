#include "proc/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#define MAX_VDSO_BYTES (256 * KIB)

struct binary *vdso_open_own(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct binary *binary = NULL;

	if (!header)
		return NULL;

	/* The whole file is mapped, and its section headers come last. */
	AUTO(foreign_file_release)
	struct foreign_file *image = foreign_file_from_memory(
		header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	return binary_open(image, &binary) == 0 ? binary : NULL;
}

bool vdso_is_32_bit(const struct mapping_event *mapping)
{
	return mapping->start <= UINT32_MAX && strcmp(mapping->path, "[vdso]") == 0;
}

struct foreign_file *vdso_copy_from(const struct mapping_event *mapping)
{
	size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
	AUTO(free) void *bytes = xmalloc(size);
	struct iovec ours = { bytes, size }, theirs = { (void *)mapping->start, size };

	if (process_vm_readv(mapping->tid, &ours, 1, &theirs, 1, 0) != (ssize_t)size)
		return NULL;
	return foreign_file_from_memory(bytes, size);
}
