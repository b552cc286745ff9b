/* Keeps the few names, of all that it is shown, that are most like a misspelt one. */
#pragma once

#include "base/error.h"

#define NEAREST_COUNT 4
#define NEAREST_NAME_SIZE 96

/* It starts zeroed, but for wanted, which is borrowed. */
struct nearest {
	const char *wanted;
	size_t count;
	struct near_name {
		char name[NEAREST_NAME_SIZE];
		size_t distance;
	} names[NEAREST_COUNT];
};

void nearest_consider(struct nearest *nearest, const char *name);

/* Adds "; the nearest are ..." to err, if any is near. Returns rc. */
int nearest_advise(const struct nearest *nearest, struct error *err, int rc);
