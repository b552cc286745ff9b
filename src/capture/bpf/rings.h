/* Reads the rings of the BPF programs, and waits for them and for the side band. */
#pragma once

#include "base/cursor.h"
#include "capture/bpf/programs.h"

struct rings;

/* A negative result ends the reading. */
struct ring_reader {
	int (*on_lifecycle)(void *context, struct cursor record);
	int (*on_sample)(void *context, struct cursor record);
	void *context;
};

int rings_open(const struct programs *programs, struct ring_reader reader, struct rings **out,
	       struct error *err);
void rings_free(struct rings *rings);
DEFINE_AUTO(struct rings *, rings_free)

/* Whatever else is added to it ends a wait too. Its data must be zero. */
int rings_epoll_fd(const struct rings *rings);

/* Returns 1 if it was interrupted. */
int rings_wait(struct rings *rings, uint64_t timeout_ns, struct error *err);

/* Ends the wait in progress or the next. From any thread. */
void rings_interrupt(struct rings *rings);

int rings_read_lifecycle(struct rings *rings);
int rings_read_samples(struct rings *rings);
