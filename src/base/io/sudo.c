#include "base/io/sudo.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

static uint32_t read_id(const char *variable)
{
	const char *text = getenv(variable);
	char *end;

	if (geteuid() != 0 || !text || !*text)
		return UINT32_MAX;

	unsigned long long id = strtoull(text, &end, 10);
	return *end ? UINT32_MAX : (uint32_t)MIN(id, UINT32_MAX);
}

uid_t sudo_uid(void)
{
	return read_id("SUDO_UID");
}

gid_t sudo_gid(void)
{
	return read_id("SUDO_GID");
}
