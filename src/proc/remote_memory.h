/*
 * Another process's memory, behind an interface so that tests can stand in for the process.
 * What is read is untrusted, and may change between two reads. It belongs to one thread.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"

#define REMOTE_MAX_SPANS 1024

struct remote_span {
	uint64_t address;
	size_t len;
};

struct remote_memory {
	/*
	 * Reads all the spans, one after another, into out. Returns 0; -EFAULT if one is not
	 * mapped; -ESRCH once the program has ended; or -ETIMEDOUT.
	 */
	int (*read)(struct remote_memory *memory, const struct remote_span *spans, size_t count,
		    void *out);
	void (*free)(struct remote_memory *memory);
};

/*
 * The program that pid runs now: never one that it execs, nor a later owner of the pid. No call
 * hangs with the process, and each costs a trip to another thread. Returns 0 or -errno.
 */
int remote_memory_open(pid_t pid, struct remote_memory **out);

static inline void remote_memory_free(struct remote_memory *memory)
{
	if (memory)
		memory->free(memory);
}
DEFINE_AUTO(struct remote_memory *, remote_memory_free)
