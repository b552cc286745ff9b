#include "base/own_memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/io/small_file.h"
#include "base/macros.h"

static size_t read_bytes(const char *key)
{
	char status[4096];

	small_file_read("/proc/self/status", status, sizeof(status));

	const char *line = strstr(status, key);
	return line ? strtoul(line + strlen(key), NULL, 10) * KIB : 0;
}

size_t own_memory_peak_bytes(void)
{
	return read_bytes("\nVmHWM:");
}

size_t own_memory_resident_bytes(void)
{
	return read_bytes("\nVmRSS:");
}
