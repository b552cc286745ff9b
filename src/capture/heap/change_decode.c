#include "capture/heap/change_decode.h"

#include "bpf/heap/records.h"

bool change_decode(struct cursor section, struct heap_change *out)
{
	static const enum heap_action actions[] = {
		[RECORD_HEAP_ALLOCATE] = HEAP_ALLOCATE, [RECORD_HEAP_MAP] = HEAP_MAP,
		[RECORD_HEAP_RESERVE] = HEAP_RESERVE,	[RECORD_HEAP_COMMIT] = HEAP_COMMIT,
		[RECORD_HEAP_UNMAP] = HEAP_UNMAP,	[RECORD_HEAP_MOVE] = HEAP_MOVE,
		[RECORD_HEAP_DECOMMIT] = HEAP_DECOMMIT,
	};
	struct heap_change_record fields;

	cursor_copy(&section, &fields, sizeof(fields));
	if (section.failed || fields.action >= ARRAY_SIZE(actions))
		return false;
	*out = (struct heap_change){ .action = actions[fields.action],
				     .block = fields.block,
				     .address = fields.address,
				     .size = fields.size,
				     .old_address = fields.old_address,
				     .old_size = fields.old_size,
				     .weight = fields.weight };
	return true;
}

bool change_decode_is_notice(struct cursor record)
{
	return cursor_u64(&record) == MAPPING_NOTICE_MARKER;
}

struct event *change_decode_notice(struct cursor record)
{
	struct heap_change change;

	cursor_skip(&record, offsetof(struct mapping_notice, time_ns));

	uint64_t time_ns = cursor_u64(&record);
	pid_t pid = (pid_t)cursor_u64(&record);
	if (!change_decode(record, &change))
		return NULL;

	struct event *event = event_alloc(EVENT_HEAP_CHANGE, pid, time_ns, 0);
	event->heap = change;
	return event;
}
