#pragma once

#include <stdio.h>

#include "format/firefox/tracks.h"
#include "format/view/captions.h"

/* The members of speedscope's own format, without the braces around them. */
void speedscope_write_keys(const struct profile *profile, const struct captions *captions,
			   const struct tracks *tracks, FILE *out);
