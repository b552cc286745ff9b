/* How a walk gets to a file's thread-local variables, as the file's relocations tell. */
#pragma once

#include "binary/elf_image.h"
#include "bpf/script/records.h"

/* False if it has none, or none that can be found. */
bool script_tls_of(const struct elf_image *elf, bool is_library, struct script_tls *out);
