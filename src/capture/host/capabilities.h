/* The capabilities that profiling takes, and what is lost without each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct capability_lack {
	const char *name;
	const char *cost;
	bool is_common; /* it costs names in most profiles, not just in odd cases */
};

#define MAX_CAPABILITY_LACKS 3

bool capability_is_held(int capability);

/* Fails, naming it, if one is missing without which nothing can be sampled. */
int capabilities_check(struct error *err);

/* Those that are missing, and only cost names. Returns their number. */
size_t capabilities_list_lacks(struct capability_lack lacks[MAX_CAPABILITY_LACKS]);

void capabilities_warn_of_common_lacks(void);
