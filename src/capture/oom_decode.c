#include "capture/oom_decode.h"

#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"

/* The kernel's counts are sums over CPUs that lag, and so can be a little negative. */
static uint64_t bytes_of(int64_t pages)
{
	return (uint64_t)MAX(pages, 0) * (uint64_t)getpagesize();
}

const struct oom_kill *oom_decode(struct cursor record, struct oom_room *room)
{
	struct oom_record fields;

	room->kill = (struct oom_kill){ 0 };
	cursor_copy(&record, &fields, sizeof(fields));
	if (record.failed || fields.depth > OOM_CGROUP_DEPTH)
		return &room->kill;
	room->kill.resident_bytes = bytes_of(fields.resident_pages);
	if (!fields.knows_cgroup)
		return &room->kill;

	char *end = stpcpy(room->path, fields.is_path_cut ? "..." : fields.depth ? "" : "/");
	for (size_t i = fields.depth; i-- > 0;)
		end += sprintf(end, "/%.*s", CGROUP_NAME_SIZE - 1, fields.names[i]);
	room->kill.cgroup = room->path;
	room->kill.used_bytes = bytes_of(fields.used_pages);
	room->kill.limit_bytes = bytes_of(fields.limit_pages);
	return &room->kill;
}
