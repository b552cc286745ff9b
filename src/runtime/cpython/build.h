/*
 * Tells whether an ELF file holds a CPython interpreter, and which. It goes by what the file
 * exports, so its name does not matter, nor whether it is stripped. All of the file is untrusted.
 */
#pragma once

#include "binary/elf_image.h"
#include "runtime/cpython/abi.h"

#define PYTHON_VERSION_SIZE 24

struct python_build {
	char version[PYTHON_VERSION_SIZE]; /* such as "3.11.2"; shorter where the file tells less */
	const char *obstacle; /* why its frames cannot be walked, or NULL */
	struct python_abi abi; /* if there is no obstacle */
};

/* One or two lookups in the table of exports. */
bool python_build_is_in(const struct elf_image *elf);

/* For a file that has one. The caller must distrust the result if a read has failed meanwhile. */
struct python_build python_build_of(const struct elf_image *elf);
