/* The events whose calls are counted, as -e names them. Nothing here asks the kernel. */
#pragma once

#include "base/error.h"
#include "bpf/probes/records.h"
#include "capture/options.h"

struct probe_event {
	enum probe_kind kind;
	/* These point into the event's name. */
	const char *target; /* the system call, tracepoint or function */
	const char *file; /* of a uprobe; it does not end in NUL */
	size_t file_len;
	uint32_t syscall_number;
};

/* By the form of the name alone. PROBE_NONE for a perf event, and for NULL. */
enum probe_kind probe_event_kind(const char *name);

/* The options' event, if it is made of calls, as the heap's is too; or NULL. */
const char *probe_event_in(const struct capture_options *options);
int probe_event_of(const struct capture_options *options, struct probe_event *out,
		   struct error *err);

/* name may be NULL. */
int probe_event_parse(const char *name, struct probe_event *out, struct error *err);
