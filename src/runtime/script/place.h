/*
 * How BPF knows a file. An executable goes by its size and the places of its segments, which hold
 * for any copy on any filesystem, and a library by the place of its dynamic section. The walk then
 * checks the interpreter's structures in memory. So nothing is told about processes, and forks and
 * execs need no care.
 */
#pragma once

#include "binary/elf_image.h"
#include "bpf/script/records.h"

struct script_place {
	uint64_t shape; /* 0 if the file lacks the segments for one */
	uint64_t code_vaddr, debug_vaddr; /* as in struct script_file */
	bool is_library;
};

/* Of the program or library that holds the interpreter. */
struct script_place script_place_of_interpreter(const struct elf_image *elf);

/* Of an executable that has loaded such a library. */
struct script_place script_place_of_host(const struct elf_image *elf);
