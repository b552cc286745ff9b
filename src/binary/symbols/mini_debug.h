/* MiniDebugInfo: a small ELF file of function symbols, packed with xz into .gnu_debugdata. */
#pragma once

#include "binary/elf_image.h"

/*
 * Unpacks it into memory. Returns -ENOENT if elf has none, -EFBIG if it is past the limit, and
 * another error if it is malformed or unreadable. Only on success is mini to be freed.
 */
int mini_debug_unpack(const struct elf_image *elf, struct elf_image *mini);
