/* Tells whether an ELF file holds Perl, and which, by its exports. All of it is untrusted. */
#pragma once

#include "runtime/runtime.h"

bool perl_probe(const struct elf_image *elf, const char *path, struct runtime_build *build);
