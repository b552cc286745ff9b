#include "container/id.h"

#include <string.h>

#define ID_LEN (CONTAINER_ID_SIZE - 1)
#define SCOPE ".scope"
/* The monitor that runs beside a container of Podman or CRI-O, outside it. */
#define MONITOR "conmon-"

static bool ends_with(const char *text, size_t len, const char *end)
{
	return len >= strlen(end) && memcmp(text + len - strlen(end), end, strlen(end)) == 0;
}

bool container_id_of_cgroup(const char *name, char id[CONTAINER_ID_SIZE])
{
	size_t len = strlen(name);

	if (ends_with(name, len, SCOPE))
		len -= strlen(SCOPE);
	if (len < ID_LEN)
		return false;

	size_t start = len - ID_LEN;
	if (strspn(name + start, "0123456789abcdef") != ID_LEN ||
	    (start && !strchr("-:", name[start - 1])) || ends_with(name, start, MONITOR))
		return false;
	memcpy(id, name + start, ID_LEN);
	id[ID_LEN] = '\0';
	return true;
}

const char *container_cgroup_in(char *text)
{
	const char *innermost = NULL;
	char id[CONTAINER_ID_SIZE];

	for (char *line; !innermost && (line = strsep(&text, "\n"));) {
		for (const char *name; (name = strsep(&line, "/"));) {
			if (container_id_of_cgroup(name, id))
				innermost = name;
		}
	}
	return innermost;
}
