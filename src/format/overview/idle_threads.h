/* The threads that slept in one place from a profile's start to its end. It takes times. */
#pragma once

#include "profile/profile.h"

struct idle_threads {
	size_t count;
	uint64_t sum;
	uint64_t *of_stack; /* from malloc(): their part of each stack's count, by its id */
};

struct idle_threads idle_threads_find(const struct profile *profile);
