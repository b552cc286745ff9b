/* Finds where a function starts in an ELF file, which is not trusted. */
#pragma once

#include "base/error.h"
#include "base/io/foreign_file.h"

#define FUNCTION_MAX_STARTS 16

/* Several, if it has versions, overloads or static namesakes. */
struct function_starts {
	size_t count;
	uint64_t file_offsets[FUNCTION_MAX_STARTS];
};

/* name is a symbol of .symtab or .dynsym, or else what a frame of it is called. */
int function_find(struct foreign_file *file, const char *name, struct function_starts *out,
		  struct error *err);
