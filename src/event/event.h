/*
 * What happened on the host, as plain data. The capture yields these in the order of time, and
 * everything after it can be driven by hand-made ones. Pids are those of our PID namespace.
 */
#pragma once

#include "base/vector.h"
#include "event/oom_kill.h"
#include "event/sample.h"

enum event_type {
	EVENT_SAMPLE,
	EVENT_MAPPING, /* executable memory appeared; its end is never announced */
	EVENT_FORK, /* of a process, not a thread; pid is the child's */
	EVENT_EXEC_BEGIN, /* the old address space is gone */
	EVENT_EXEC_END, /* the program and its loader are mapped */
	EVENT_EXIT, /* of the last thread; may come twice */
	EVENT_DISCOVERY, /* a process matters from now on, and its earlier mappings were not seen */
	EVENT_CODE_IN_USE, /* the first sample since its code or root changed; see lifecycle.root */
	EVENT_KERNEL_SYMBOL, /* the kernel made or removed code, such as a BPF program; no pid */
	EVENT_GAP, /* events other than samples were lost, from here on */
	EVENT_WAIT_REPORT,
	EVENT_HEAP_CHANGE, /* one that has no stack */
};

struct mapping_event {
	pid_t tid;
	uint64_t start, end, file_offset;
	uint64_t device, inode; /* as the kernel has them, which stat() may not */
	const char *path;
	/*
	 * Or 0. It stands for a flood of mappings within its range, which lasts up to this time.
	 * It has an inode if some of them are of files.
	 */
	uint64_t blurred_until_ns;
	uint32_t generation; /* of the inode, or 0 */
	bool is_writable;
};

/* Identifies a root directory, for as long as somebody holds it. */
struct root_id {
	uint32_t mount_id, inode;
};

/* For EVENT_FORK, EVENT_EXEC_END, EVENT_EXIT, EVENT_DISCOVERY and EVENT_CODE_IN_USE. */
struct lifecycle_event {
	uint64_t start_time_ns;
	uint32_t exec_count;
	/* At an exec or a discovery. Only observers see an EVENT_CODE_IN_USE that has none. */
	struct root_id root;
	pid_t tid;
	pid_t parent_pid;
	pid_t neighbour_pid; /* at an exec: one that is likely to share its root, and to last */
	bool is_new_program; /* at an exec: it is not known to have run in that root */
	int wait_status; /* of an exit */
	const struct oom_kill *oom_kill; /* of an exit, or NULL */
	bool selected; /* it passes the filters on processes, or there are none */
	char comm[COMM_SIZE];
};

struct kernel_symbol_event {
	uint64_t start, size;
	bool removed;
	const char *name;
};

struct event {
	enum event_type type;
	pid_t pid;
	uint64_t time_ns;
	size_t size; /* of the one allocation that holds it and all that it points to */
	struct job *early_job; /* what was started on first sight of it, if anything; a reference */
	union {
		struct sample sample;
		struct mapping_event mapping;
		struct lifecycle_event lifecycle;
		struct kernel_symbol_event kernel_symbol;
		struct wait_report wait_report;
		struct heap_change heap;
		uint64_t gap_end_ns;
	};
};

/* Zeroed, and followed by extra_bytes of room for what it will point to. */
struct event *event_alloc(enum event_type type, pid_t pid, uint64_t time_ns, size_t extra_bytes);
void event_release(struct event *event);
void event_prefetch(const struct event *event); /* with what it points to */

/* Copies mapping->path. */
struct event *event_new_mapping(pid_t pid, uint64_t time_ns, const struct mapping_event *mapping);
struct event *event_new_gap(uint64_t start_ns, uint64_t end_ns);
/* In place of a wait's sample that is dropped, with a count of 0: its time is known to be lost. */
struct event *event_new_head_of_wait(const struct event *sample);

/* Owns its events. The macros of VECTOR() apply. */
struct event_list {
	struct event **items;
	size_t count, capacity;
};

/* For a pass over the list: another thread made the events, so they are in no cache nearby. */
void event_list_prefetch_after(const struct event_list *list, size_t index);

/* Makes the list end in a gap that stands for the event too. */
void event_list_extend_gap(struct event_list *list, const struct event *dropped);

void event_list_done(struct event_list *list);

/* For events that do not come from the kernel. `deliver` takes them, from any thread. */
struct event_outlet {
	void (*deliver)(void *context, struct event_list *events);
	void *context;
};
