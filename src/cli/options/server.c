#include "cli/options/server.h"

#include <errno.h>

static int set_address(void *settings, const char *value, struct error *err)
{
	struct server_options *options = settings;

	options->listens = true;
	return listen_address_parse(value, &options->address, err);
}

static int set_token_file(void *settings, const char *value, struct error *err)
{
	struct server_options *options = settings;

	options->token_file = value;
	return 0;
}

const struct option_spec server_option_specs[] = {
	{ 0, "listen", "ADDR:PORT", "Serve /healthz, /metrics and profiles on demand",
	  .apply = set_address },
	{ 0, "token-file", "FILE", "The bearer token for profiles; needed off loopback",
	  .apply = set_token_file },
	{ 0 },
};

int server_options_check(const struct server_options *options, struct error *err)
{
	if (options->token_file && !options->listens)
		return error_usage(err, -EINVAL,
				   "--token-file guards the HTTP server; give --listen as well");
	return 0;
}
