#include "runtime/runtime.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "proc/maps.h"

/* A process that has not been sampled for this long counts as idle. */
#define HURRY_NS (10 * NS_PER_S)

/* Nearly no file gets past the first test, and a process may have hundreds. */
static bool matches(const char *pattern, const char *file)
{
	size_t literal = 0;

	while (file[literal] && file[literal] == pattern[literal])
		literal++;
	if (pattern[literal] && pattern[literal] != '[' && pattern[literal] != '*')
		return false;

	AUTO(free) char *plain = xstrndup(file, maps_path_len(file));
	return fnmatch(pattern, plain, 0) == 0;
}

bool runtime_has_file_name(const struct runtime *runtime, const char *path)
{
	const char *file = basename(path);

	for (size_t i = 0; i < RUNTIME_MAX_FILE_NAMES && runtime->file_names[i]; i++) {
		if (matches(runtime->file_names[i], file))
			return true;
	}
	return false;
}

void runtime_hurry(const struct runtime_host *host, enum promptness promptness, uint64_t time_ns)
{
	host->source.be_prompt(host->source.context, promptness, time_ns + HURRY_NS);
}
