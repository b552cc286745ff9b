/*
 * A profile as the JSON that page/profile.js reads. It holds no '<', so no name can end the
 * script element around it.
 *
 *   info     as in struct profile_info; and for memory, the words that follow an amount
 *   empty    why a heap has nothing to show, or ""
 *   names    the captions' texts
 *   kinds    the tag of each caption's kind; w for the marker of a wait
 *   unnamed  the captions that only say where the code is
 *   styles   by tag: the name, the suffix, the traits and the colours of a kind
 *   owners   [process, pid, container, app, unit, host], by the id of a set of labels
 *   stacks   for each that counts: owner, count, count before (in a diff only), how many frames
 *            it shares with the stack before it, how many follow, and their captions
 *   times    if it has any: the columns of format/times.h in base64, without those of threads
 */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void html_data_write(const struct profile *profile, FILE *out);
