#include "proc/host_load.h"

#include <string.h>

#include "base/cleanup.h"

enum field {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IO_WAIT,
	IRQ,
	SOFT_IRQ,
	STEAL,
	FIELD_COUNT
};

struct host_load host_load_parse(const char *text)
{
	uint64_t ticks[FIELD_COUNT], all = 0;

	if (strncmp(text, "cpu ", 4) != 0)
		return (struct host_load){ 0 };
	text += 4;
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		char *end;

		ticks[i] = strtoull(text, &end, 10);
		all += ticks[i];
		text = end;
	}
	return (struct host_load){ .user = ticks[USER] + ticks[NICE],
				   .kernel = ticks[SYSTEM] + ticks[IRQ] + ticks[SOFT_IRQ],
				   .io_wait = ticks[IO_WAIT],
				   .steal = ticks[STEAL],
				   .all = all };
}

/* iowait can go down. */
static uint64_t growth(uint64_t before, uint64_t now)
{
	return now > before ? now - before : 0;
}

struct host_load host_load_measure(struct host_load *last)
{
	AUTO(fclose) FILE *file = fopen("/proc/stat", "re");
	char line[256];

	if (!file || !fgets(line, sizeof(line), file))
		return (struct host_load){ 0 };

	struct host_load before = *last;
	*last = host_load_parse(line);
	return (struct host_load){ .user = growth(before.user, last->user),
				   .kernel = growth(before.kernel, last->kernel),
				   .io_wait = growth(before.io_wait, last->io_wait),
				   .steal = growth(before.steal, last->steal),
				   .all = growth(before.all, last->all) };
}
