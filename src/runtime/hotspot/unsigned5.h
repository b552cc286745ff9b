/* The JVM's coding of small numbers, which since JDK 20 has no zero bytes. */
#pragma once

#include "base/cursor.h"

static inline uint32_t hotspot_unsigned5(struct cursor *cur, int major)
{
	uint32_t excluded = major >= 20, sum = 0;

	for (unsigned int i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(cur);

		if (byte < excluded)
			cursor_fail(cur);
		sum += (byte - excluded) << (6 * i);
		if (byte < 192)
			break;
	}
	return cur->failed ? 0 : sum;
}
