/*
 * Collapsed stacks: "root;caller;leaf COUNT", one line for each distinct text, in byte order.
 * Whatever the names hold, a line is valid UTF-8 and reads back as one stack and one count.
 * A diff has two counts a line: "root;caller;leaf BEFORE AFTER".
 */
#pragma once

#include <stdio.h>

#include "format/view/captions.h"
#include "profile/profile.h"

/* What stands for a frame in a line. The caller frees it. */
char *collapsed_frame_text(struct caption caption);

/* A failed write shows in ferror(out). */
void collapsed_write(const struct profile *profile, FILE *out);
