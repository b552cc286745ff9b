/* Examines all that a recording needs of the host, and goes on after a fault where it can. */
#pragma once

#include "base/error.h"
#include "capture/options.h"

enum check_result {
	CHECK_OK,
	CHECK_WARNING, /* a recording works, but lacks something */
	CHECK_FAILED,
	CHECK_SKIPPED, /* because of an earlier failure */
};

/* Is told of each finding as it is made. The text of a fault ends in its remedy. */
typedef void check_listener(enum check_result result, const char *subject, const char *text);

/* Fails if a recording with these options could not start. */
int check_host(const struct capture_options *options, check_listener *listener, struct error *err);
