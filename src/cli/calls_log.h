/* What the log says, at the end, of events that are counted and do not keep time. */
#pragma once

#include "profile/summary.h"

/* Tells of the calls that the profile may lack. */
void calls_log_doubts(const struct summary *summary);

/* For a run without samples. False, and says nothing, if the event follows CPU time. */
bool calls_log_none_fired(const struct summary *summary);

/* To free: "1200 calls, ", or nothing for other events. */
char *calls_log_total(const struct summary *summary);
