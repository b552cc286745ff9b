#include "store/file_name.h"

#include <fnmatch.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

#define D2 "[0-9][0-9]"
#define STEM_PATTERN "hostprof-" D2 D2 D2 D2 "T" D2 D2 D2 "." D2 "[0-9]Z"
#define STAMP "hostprof-%Y%m%dT%H%M%S."

char *file_name_make(uint64_t unix_ns, const struct format *format)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct tm utc;
	char stamp[48];

	strftime(stamp, sizeof(stamp), STAMP, gmtime_r(&seconds, &utc));
	return xasprintf("%s%03uZ%s", stamp, (unsigned int)(unix_ns % NS_PER_S / NS_PER_MS),
			 format->endings[0]);
}

const struct format *file_name_format(const char *name)
{
	const struct format *format = NULL;

	if (fnmatch(STEM_PATTERN ".*", name, 0) != 0 ||
	    format_by_path(name, NULL, &format, NULL) < 0)
		return NULL;
	return format && strcmp(name + FILE_NAME_STEM_LEN, format->endings[0]) == 0 ? format : NULL;
}

uint64_t file_name_start_us(const char *name)
{
	struct tm utc = { 0 };
	const char *milliseconds = strptime(name, STAMP, &utc);
	time_t seconds = timegm(&utc);

	if (!milliseconds || seconds < 0)
		return 0;
	return ((uint64_t)seconds * 1000 + strtoull(milliseconds, NULL, 10)) * 1000;
}
