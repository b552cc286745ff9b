/* Turns the changes in one Go process's buckets into events. It belongs to one thread at a time. */
#pragma once

#include "event/event.h"
#include "heap/go/buckets.h"

struct go_reader {
	pid_t pid;
	struct go_program *program;
	struct go_buckets buckets;
	bool has_baseline; /* from the start, if the program began during the recording */
	char *cgroup_name;
};

/* Takes the program, also on failure. Returns -ESRCH if the process no longer runs it. */
int go_reader_open(pid_t pid, struct go_program *program, struct go_reader **out);
void go_reader_free(struct go_reader *reader);

/* Blocks get the numbers after *last_block. Fails as remote memory does. */
int go_reader_read(struct go_reader *reader, size_t max_buckets, uint64_t *last_block,
		   struct event_list *out);
