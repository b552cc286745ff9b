/* What Go's table says of a site, and which of the runtime's special functions it lies in. */
#pragma once

#include "unwind/architecture.h"

enum go_role {
	GO_PLAIN,
	GO_OUTERMOST,
	GO_INJECTED, /* a signal handler made it look as if its caller had called it */
	GO_CALLED_FROM_C, /* with a link register, its frame is laid out as in C */
	/* The rest move sp in ways that the table does not follow. */
	GO_WRITES_SP,
	GO_LEAVES_GOROUTINE, /* for the scheduler's stack, and comes back */
	GO_GROWS_STACK, /* likewise, but may also give the goroutine up */
	GO_STARTS_STACK, /* what it calls has no other caller */
	GO_CALLS_BACK, /* from C on the scheduler's stack, into the goroutine */
};

struct go_rule {
	int32_t sp_delta;
	uint8_t role; /* enum go_role */
};

/* False if the site is not in Go's code. */
bool go_rule_find(struct code_site site, struct go_rule *rule);
