/* The sites of a file, and what binutils say is there. */
#pragma once

#include "binary/fixture.h"
#include "heap/sites.h"

#define X86_TOOLS "x86_64-linux-gnu-"
#define ARM64_TOOLS "aarch64-linux-gnu-"

static inline struct allocator_sites sites_of(const char *path)
{
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);
	struct allocator_sites sites;
	struct error err;

	if (allocator_sites_find(file, &sites, &err) < 0)
		fail_msg("%s: %s", path, err.text);
	return sites;
}

static inline uint64_t site_vaddr(struct binary *binary, const struct allocator_site *site)
{
	uint64_t elf_vaddr = 0;

	assert_true(binary_vaddr_of_offset(binary, site->file_offset, &elf_vaddr));
	return elf_vaddr;
}
