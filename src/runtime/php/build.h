/* Tells whether an ELF file holds PHP, and which, by its contents. All of it is untrusted. */
#pragma once

#include "runtime/php/layout.h"
#include "runtime/runtime.h"

bool php_probe(const struct elf_image *elf, const char *path, struct runtime_build *build);

/* All but the address. NULL for a version that is not known. */
const struct php_layout *php_layout_of(unsigned int version);
