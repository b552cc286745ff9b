/* Work that someone has asked for, whose CPU time is not a cost of recording. Any thread may call.
 */
#pragma once

#include <stdint.h>

/* Runs it on the calling thread, all of whose CPU time so far counts as the errand's. */
void errand_run(void (*run)(void *argument), void *argument);

/* The process's CPU time without that of errands, also of those under way. It never falls. */
uint64_t errand_other_cpu_ns(void);
