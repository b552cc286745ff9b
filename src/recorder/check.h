/* Examines all that a recording needs of the host, and goes on after a fault where it can. */
#pragma once

#include "base/error.h"
#include "capture/options.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* a recording works, but lacks something */
	VERDICT_FAILED,
	VERDICT_SKIPPED, /* because of an earlier failure */
};

/* Is told of each finding as it is made. The text of a fault ends in its remedy. */
typedef void checkup_listener(enum verdict verdict, const char *subject, const char *text);

/* Fails if a recording with these options could not start. */
int checkup_run(const struct capture_options *options, checkup_listener *listener,
		struct error *err);
