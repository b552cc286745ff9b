/* What an event whose calls are counted asks of the other sampling options. */
#pragma once

#include "cli/options/sampling.h"

/* Refuses a malformed one, and one in a list. */
int sampling_probe_check_event(const struct sampling_settings *settings, struct error *err);

/* The same, and the options that do not go with it. */
int sampling_probe_check(const struct sampling_settings *settings, struct error *err);
