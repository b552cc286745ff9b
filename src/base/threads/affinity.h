/* The CPUs on which our threads may run: as a rule, those of the main thread. */
#pragma once

#include <sys/types.h>

#define AFFINITY_ANY_CPU (-1)

/* Keeps the thread, or with 0 the calling one, on that CPU; or gives it the usual ones back. */
void affinity_set(pid_t tid, int cpu);
