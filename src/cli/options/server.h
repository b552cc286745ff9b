/* The options of the agent's HTTP server. Their settings are a struct server_options. */
#pragma once

#include "agent/http/server.h"
#include "cli/options/option.h"

extern const struct option_spec server_option_specs[];

/* For after all options have been read. */
int server_options_check(const struct server_options *options, struct error *err);
