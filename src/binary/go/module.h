/*
 * Finds a Go program's tables by the runtime's own description of them, its moduledata. Unlike
 * section names and symbols, that is there however the program was linked. It is untrusted.
 */
#pragma once

#include "binary/elf_image.h"

#define GO_MODULE_DATA_PLACES 16

struct go_module {
	struct file_range names, unit_files, file_names, pc_tables;
	struct file_range functions; /* the sorted index, and then the records that it points to */
	/* One of these is "gofunc", which holds the inline trees. Releases move it without a sign.
	 */
	uint64_t function_data_places[GO_MODULE_DATA_PLACES];
	uint64_t function_count;
	uint64_t text_vaddr, end_vaddr;
	uint8_t pc_quantum;
	bool since_1_20;
};

/* False unless the file holds Go 1.18 or later. */
bool go_module_find(const struct elf_image *elf, struct go_module *module);
