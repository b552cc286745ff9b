/* Turns what bpf/oom.h has noted into part of an event. */
#pragma once

#include "base/cursor.h"
#include "bpf/records.h"
#include "event/oom_kill.h"

struct oom_room {
	struct oom_kill kill;
	char path[sizeof("...") + (size_t)OOM_CGROUP_DEPTH * CGROUP_NAME_SIZE];
};

/* The result lies in room. If the record is empty, it has no details. */
const struct oom_kill *oom_decode(struct cursor record, struct oom_room *room);
