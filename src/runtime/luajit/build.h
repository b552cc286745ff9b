/*
 * Tells whether an ELF file holds LuaJIT, by its contents. No version says where its fields are,
 * but the interpreter does: it is written in assembly, and so the same from any compiler. All of
 * the file is untrusted.
 */
#pragma once

#include "runtime/runtime.h"

bool luajit_probe(const struct elf_image *elf, const char *path, struct runtime_build *build);
