/* hostprof jmaps: perf maps of JVMs, for other tools. */
#pragma once

#define JMAPS_PURPOSE "Write perf maps of JVMs, for perf, bcc and bpftrace"

/* words follow the command's name, and end in NULL. Returns the exit status. */
int jmaps_main(char *const *words);
