/* One function of a profile, to be seen with its callers and callees. */
#pragma once

#include "format/filter.h"

/*
 * Of the functions that match, the name of the one with the most time, from malloc(); or NULL.
 * One that is called just `text` comes first.
 */
char *focus_choose(const struct profile *profile, const struct filter *pattern, const char *text,
		   size_t *match_count);

/* The stacks that have it, up to that function; if turned, with it first. */
struct profile *focus_callers(const struct profile *profile, const char *name, bool turns);
