/* Some of a service's stacks, as a profile of the shape that stores want. */
#pragma once

#include "profile/grouping.h"
#include "profile/profile.h"

/*
 * A store makes a series of each set of labels, and adds up equal stacks across them. So pids are
 * left out of the labels, and pods and containers out of the roots, which grouping has made.
 */
struct profile *push_part_new(const struct profile *whole, const struct grouping *grouping,
			      const uint32_t *stack_ids, size_t stack_count, bool keeps_times);
