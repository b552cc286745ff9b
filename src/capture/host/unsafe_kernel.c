#include "capture/host/unsafe_kernel.h"

#include <stdlib.h>
#include <string.h>

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

static unsigned long parse_version(const char *text)
{
	unsigned long parts[3] = { 0 };

	for (int i = 0; i < 3; i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return VERSION(parts[0], parts[1], parts[2]);
}

bool kernel_is_unsafe_for_user_reads(const char *release, const char *version)
{
	/* Debian's release names its ABI, as in 6.1.0-13; the true version follows its name. */
	const char *debian = strstr(version, "Debian ");
	unsigned long number = debian ? parse_version(debian + strlen("Debian ")) : 0;

	if (!number)
		number = parse_version(release);
	return (number >= VERSION(5, 19, 0) && number < VERSION(6, 1, 36)) ||
	       (number >= VERSION(6, 2, 0) && number < VERSION(6, 3, 10));
}
