/* The runtimes that hostprof knows. */
#pragma once

struct runtime;

/* Ends in NULL. Of several in one process, the summary names the last. */
extern const struct runtime *const runtime_table[];
