#include "profile/column.h"

#include <string.h>

static const struct column known[QUANTITY_OTHER] = {
	{ "samples", "count", QUANTITY_SAMPLES },
	{ "cpu", "microseconds", QUANTITY_CPU_TIME },
	{ "off_cpu", "microseconds", QUANTITY_OFF_CPU_TIME },
	{ "wall", "microseconds", QUANTITY_WALL_TIME },
	{ "inuse_space", "bytes", QUANTITY_HEAP },
};

struct column column_of(enum quantity quantity)
{
	return known[quantity];
}

enum quantity column_quantity(const char *type, const char *unit)
{
	if (!type)
		return QUANTITY_SAMPLES;
	for (enum quantity quantity = 0; unit && quantity < QUANTITY_OTHER; quantity++) {
		if (strcmp(type, known[quantity].type) == 0 &&
		    strcmp(unit, known[quantity].unit) == 0)
			return quantity;
	}
	return QUANTITY_OTHER;
}

bool column_is_bytes(struct column column)
{
	return column.unit && strcmp(column.unit, "bytes") == 0;
}
