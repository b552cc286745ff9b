/* Tells BEAM by its content, and finds its version and offsets. The file is untrusted. */
#pragma once

#include "runtime/runtime.h"

bool beam_probe(const struct elf_image *elf, const char *path, struct runtime_build *build);
