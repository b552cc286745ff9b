/*
 * The line table of one unit, of DWARF 2 to 5. Every byte is untrusted.
 *
 * libdw's reader will not do: it sorts the rows of functions that the linker dropped in among the
 * real ones, and has no limit on the memory that it takes.
 */
#pragma once

#include "binary/dwarf/file.h"

struct dwarf_line {
	uint64_t elf_vaddr; /* it holds up to the next row's */
	uint32_t file, line; /* line is 0 for code without one, and between sequences */
};

struct dwarf_path {
	const char *name; /* or NULL */
	uint64_t directory;
};

struct dwarf_paths {
	struct dwarf_path *items; /* as in VECTOR(), whose macros apply */
	size_t count, capacity;
};

struct dwarf_lines {
	VECTOR(struct dwarf_line) rows;
	struct dwarf_paths directories, files;
};

/* Borrows the strings of file and compile_dir, which may be NULL. Left empty if it is malformed. */
void dwarf_lines_init(struct dwarf_lines *lines, const struct dwarf_file *file, uint64_t offset,
		      const char *compile_dir);
void dwarf_lines_done(struct dwarf_lines *lines);
size_t dwarf_lines_memory_bytes(const struct dwarf_lines *lines);

/* Its line is 0 if there is none. */
struct dwarf_line dwarf_lines_at(const struct dwarf_lines *lines, uint64_t elf_vaddr);

/* The whole path of the file with that number, from malloc(), or NULL. */
char *dwarf_lines_path(const struct dwarf_lines *lines, uint64_t file);
