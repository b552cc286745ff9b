/* The allocators of a process, as a subject of uprobes. */
#pragma once

#include "heap/go/watch.h"
#include "uprobe/subject.h"

struct heap_subject {
	const char *command; /* that the one chosen process is about to run, or NULL */
	struct go_watch *go_watch; /* is offered each process */
	struct event_outlet outlet;
};

/* The subject borrows `heap`, and that the rest. */
struct uprobe_subject heap_subject_of(struct heap_subject *heap);
