/* What the closing log says of --mode heap. */
#pragma once

#include "profile/profile.h"
#include "profile/summary.h"

/* Why the amounts may be off, if they may. */
void heap_log_doubts(const struct summary *summary, const struct profile *profile);

/* For a run without samples. */
void heap_log_nothing(const struct summary *summary);

/* To free: "1.5 GiB in use of 12 GiB allocated, ". */
char *heap_log_total(const struct summary *summary);
