/* Sets the pressure of base/threads/urgency.h. It starts zeroed, and belongs to one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pressure_gauge {
	uint64_t next_look_ns, starved_until_ns;
};

void pressure_gauge_check(struct pressure_gauge *gauge, bool is_behind, bool reads_live_memory);
