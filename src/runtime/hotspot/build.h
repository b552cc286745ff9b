/* What can be told of a JVM from its libjvm.so alone, which is untrusted. */
#pragma once

#include "runtime/hotspot/variables.h"
#include "runtime/runtime.h"

bool hotspot_probe(const struct elf_image *elf, const char *path, struct runtime_build *build);

struct hotspot_variables hotspot_variables_of(const struct runtime_build *build);
