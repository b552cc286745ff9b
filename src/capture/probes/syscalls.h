/* The system calls of this architecture, as the headers of the build have them. */
#pragma once

#include "base/nearest.h"

/* By the name in the manual or in the kernel, such as stat or newstat. -ENOENT if there is none. */
int syscalls_number(const char *name);

void syscalls_list(struct nearest *nearest);

/* What follows "sys_" in the name of its function; NULL if that depends on the architecture. */
const char *syscalls_kernel_name(const char *name);
