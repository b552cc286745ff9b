/* The sites of a whole ELF file. Short run: 3000 inputs. */
#include "heap/sites.h"

#include "../fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct allocator_sites sites;
	bool frees = false;

	if (allocator_sites_find(file, &sites, NULL) < 0)
		FUZZ_CHECK(!sites.list.count);
	vector_for_each(site, &sites.list) {
		FUZZ_CHECK(site->file_offset < size && site->kind < HEAP_SITE_COUNT);
		frees |= site->kind == HEAP_SITE_FREE;
		for (const struct allocator_site *before = sites.list.items; before < site;
		     before++)
			FUZZ_CHECK(before->kind <= site->kind &&
				   before->file_offset != site->file_offset);
	}
	FUZZ_CHECK(frees == (sites.allocator != NULL));
	allocator_sites_done(&sites);
	return 0;
}
