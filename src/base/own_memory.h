/* How much memory this process uses. */
#pragma once

#include <stddef.h>

/* The highest resident set so far, or 0. getrusage() would count our parent's from before exec. */
size_t own_memory_peak_bytes(void);
size_t own_memory_resident_bytes(void);

/* Gives back the free heap, and the program's constants, which come again when they are read. */
void own_memory_shed(void);
