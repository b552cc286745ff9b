/* --mode, and what it asks of the other sampling options. */
#pragma once

#include "cli/options/sampling.h"

/* Refuses options that mean nothing in the chosen mode. */
int sampling_mode_check(const struct sampling_settings *settings, struct error *err);

/* As --mode spells it. */
const char *sampling_mode_name(enum capture_mode mode);
