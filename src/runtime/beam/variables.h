/*
 * Where BEAM keeps its tables of modules and atoms. The first is static, and from OTP 29 only the
 * interface for NIFs is exported. So in a stripped file they are found in the code that uses them.
 * The file is untrusted, and the walk checks what it finds at these addresses.
 */
#pragma once

#include "binary/elf_image.h"
#include "runtime/beam/layout.h"

/* Every version exports it, and it starts by looking an atom up. */
#define BEAM_ATOM_READER "enif_get_atom_length"

/* Returns whether it has set all the layout's addresses. */
bool beam_find_variables(const struct elf_image *elf, struct beam_layout *layout);
