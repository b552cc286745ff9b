/* What the numbers in one column of a profile are. */
#pragma once

#include <stdbool.h>

#define PROFILE_MAX_COLUMNS 16

enum quantity {
	QUANTITY_SAMPLES,
	/* These three are in microseconds. The last is the sum of the others. */
	QUANTITY_CPU_TIME,
	QUANTITY_OFF_CPU_TIME,
	QUANTITY_WALL_TIME,
	QUANTITY_HEAP, /* the bytes in use */
	QUANTITY_OTHER,
};

struct column {
	const char *type, *unit; /* as pprof has them: "samples" in "count" */
	enum quantity quantity; /* follows from them; a profile sets it in its own info */
};

/* For any but QUANTITY_OTHER. */
struct column column_of(enum quantity quantity);
enum quantity column_quantity(const char *type, const char *unit);
bool column_is_bytes(struct column column);

/* Whether it is time that includes waits, as --mode off-cpu and wall measure it. */
static inline bool quantity_has_waits(enum quantity quantity)
{
	return quantity == QUANTITY_OFF_CPU_TIME || quantity == QUANTITY_WALL_TIME;
}
