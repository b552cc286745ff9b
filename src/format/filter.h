/*
 * Keeps or drops stacks or frames by their text. A pattern matches a stack if it matches one of the
 * frames, or the line "root;caller;leaf", as collapsed stacks show them.
 */
#pragma once

#include <regex.h>

#include "base/error.h"
#include "profile/profile.h"

struct filter_pattern {
	regex_t *regex;
	bool excludes;
	bool may_span_frames;
};

/* It starts zeroed. A stack stays if it matches no exclusion, and an inclusion if there is one. */
struct filter {
	VECTOR(struct filter_pattern) patterns;
	bool has_inclusion;
};

/* text is an extended regular expression. */
int filter_add(struct filter *filter, const char *text, bool excludes, struct error *err);
void filter_done(struct filter *filter);

/* Whether any pattern matches a function's name, with or without the suffix that ends it. */
bool filter_matches_name(const struct filter *filter, const char *name, enum frame_kind kind);

/* A new profile without the frames that match, but for roots and the markers of waits and wakers.
 */
struct profile *filter_hide(const struct filter *filter, const struct profile *profile);

/* A new profile of the stacks that stay. */
struct profile *filter_apply(const struct filter *filter, const struct profile *profile);
