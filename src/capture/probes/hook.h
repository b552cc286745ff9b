/* Where in the kernel an event's calls are caught, and by which program. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "capture/probes/probe_event.h"

enum hook_kind {
	HOOK_NONE,
	HOOK_TRACEPOINT,
	HOOK_ANY_SYSCALL, /* sys_enter, which slows every other call too */
	HOOK_KPROBE,
	HOOK_UPROBE,
	HOOK_HEAP, /* a uprobe for each breakpoint, and a program for each kind of site */
	HOOK_HEAP_LINKS, /* a link for each file, which is removed as quickly as one uprobe */
};

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define HOOK_LINK_ATTACH_TYPE 48

struct hook {
	enum hook_kind kind;
	char name[256]; /* of the tracepoint or the kernel's function */
};

/* The cheapest that this kernel allows. */
struct hook hook_choose(const struct probe_event *event);

/* For all but a uprobe. Returns a descriptor, whose end detaches the program. */
int hook_attach(const struct hook *hook, int program_fd, struct error *err);

/* Fails, with the remedy, unless we may make kprobes, or else uprobes. */
int hook_check_breakpoints(enum hook_kind kind, struct error *err);

/*
 * Places a breakpoint in the memory of that thread's process, also after an exec, and in no other.
 * It lasts as long as the thread and the descriptor do. Blocks. Returns that or -errno.
 */
int hook_open_uprobe(int file_fd, uint64_t file_offset, pid_t tid, int program_fd);

/* The same for many breakpoints, in their order, with HOOK_HEAP_LINKS. It hangs on the leader. */
int hook_open_uprobe_link(int file_fd, const uint64_t *file_offsets, const uint64_t *cookies,
			  size_t count, pid_t pid, int program_fd);
