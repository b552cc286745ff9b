/* Recognises CoreCLR: libcoreclr.so under any name, or a program that was published as one file. */
#pragma once

#include "runtime/runtime.h"

bool dotnet_probe(const struct elf_image *elf, const char *path, struct runtime_build *build);
