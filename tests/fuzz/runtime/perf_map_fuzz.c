/* Perf maps: any text, in pieces that are written, and now and then withdrawn, one after another.
 */
#include <string.h>

#include "../fuzz.h"
#include "runtime/perf_map/map.h"

#define MAX_BYTES (4 * KIB) /* so that short inputs make it drop lines */

static void look_up(const struct perf_map *map, uint64_t address, uint64_t last_ns)
{
	for (uint64_t time_ns = 0; time_ns <= last_ns; time_ns += last_ns / 4 + 1) {
		struct perf_map_answer answer = perf_map_find(map, address, time_ns);

		if (answer.name)
			FUZZ_CHECK(answer.listed && answer.name[0] && !strchr(answer.name, '\n') &&
				   strlen(answer.name) <= PERF_MAP_MAX_NAME);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(perf_map_free) struct perf_map *map = perf_map_new(MAX_BYTES);
	uint64_t time_ns = 0;

	for (size_t at = 0; at < size; time_ns += 2) {
		const uint8_t *form_feed = memchr(data + at, '\f', size - at);
		size_t len = form_feed ? (size_t)(form_feed - data) - at : size - at;
		struct time_span span = { time_ns, time_ns + 2 };

		if (data[at] == '!')
			perf_map_withdraw(map, span);
		perf_map_add(map, (const char *)data + at, len, span);
		FUZZ_CHECK(perf_map_memory_bytes(map) <= MAX_BYTES);
		at += len + 1;
	}
	for (uint64_t address = 0; address < 0x400; address += 0x18)
		look_up(map, address, time_ns);
	look_up(map, UINT64_MAX, time_ns);
	return 0;
}
