/* The agent's options for pushes. Their settings are a struct push_settings. */
#pragma once

#include "agent/push/pusher.h"
#include "cli/options/option.h"

struct push_settings {
	struct push_options options; /* first, so that a pointer to either serves */
	VECTOR(const char *) header_files; /* as they were given */
};

extern const struct option_spec push_option_specs[];

/* Once all options are in: gives each target its header file. */
int push_settings_check(struct push_settings *settings, struct error *err);
