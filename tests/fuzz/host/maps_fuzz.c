/* A line of /proc/PID/maps. */
#include "proc/maps.h"

#include "../fuzz.h"
#include "base/cleanup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *line = xstrndup((const char *)data, size);
	struct mapping_event mapping;
	bool is_code;

	if (!maps_parse_line(line, &mapping, &is_code))
		return 0;
	FUZZ_CHECK(mapping.start < mapping.end);
	FUZZ_CHECK(maps_path_len(mapping.path) <= strlen(mapping.path));
	maps_path_is_file(mapping.path);
	return 0;
}
