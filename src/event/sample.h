/* One sample: who ran, and the raw material of its stacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "event/heap.h"
#include "event/script_stack.h"
#include "event/wait.h"

#define COMM_SIZE 16
#define SAMPLE_MAX_REGISTERS 33

enum abi {
	ABI_X86_64, /* registers 0 to 15, and rip as 16 */
	ABI_I386, /* 0 to 7, and eip as 8 */
	ABI_ARM64, /* x0 to x30, sp as 31, and pc as 32 */
};

enum user_stack {
	USER_STACK_NONE, /* a kernel thread, or not asked for */
	USER_STACK_COPIED, /* registers and memory */
	USER_STACK_WALKED, /* user_frames, from the kernel's frame-pointer walk */
	/* user_frames, all return addresses, as a runtime noted them. Only the pid is known. */
	USER_STACK_RECORDED,
	USER_STACK_IN_EXEC,
	USER_STACK_IN_EXIT,
};

/* A piece of the thread's stack. It may hold secrets: never log or store the bytes. */
struct stack_piece {
	uint64_t address;
	size_t size;
	const uint8_t *bytes;
};

/* Addresses, innermost first. All but the first are return addresses. */
struct call_chain {
	const uint64_t *addresses;
	size_t count;
	bool cut; /* it reached the kernel's limit on depth */
	bool is_at_tracepoint; /* so it starts in our program, and all are return addresses */
};

struct sample {
	uint64_t count; /* more than 1 if BPF counted repeats of it */
	uint32_t weight; /* what each counts for, if the rate was lowered; else 0 or 1 */
	uint64_t start_time_ns; /* with pid and exec_count, the identity of the process */
	uint32_t exec_count;
	pid_t tid;
	uint32_t cpu;
	char comm[COMM_SIZE]; /* of the process; both end in NUL */
	char thread_comm[COMM_SIZE];
	uint64_t cgroup_id; /* of the process, in cgroup v2; or 0 */
	const char *cgroup_name; /* the innermost that could be a container's, or NULL */

	struct call_chain kernel_frames;

	enum user_stack user_stack;
	enum abi abi;
	struct call_chain user_frames;
	uint64_t registers[SAMPLE_MAX_REGISTERS]; /* by DWARF number */
	bool in_kernel; /* so the registers are those of a system call, fault or interrupt */
	bool capped; /* the copy ended at its limit, and not at the top of the stack */
	bool is_large; /* the stack is more than the usual copy holds */
	bool ends_in_hole; /* the last page that it tried was not in memory */
	bool may_be_fiber; /* the stack is not known to be the thread's own */

	/* These tell of code that has gone or moved, which no event does. Each is 0 if unknown. */
	uint32_t code_pages; /* of the process: executable, and not writable */
	uint64_t code_word; /* the aligned 8 bytes that hold the innermost frame's instruction */

	/*
	 * Sorted by address, and not overlapping. They start at the red zone below sp, and leave
	 * out the pages that were not in memory. Past the end of the copy come the records (saved
	 * frame pointer, return address) of the frame-pointer chain, as small pieces. On an
	 * alternate signal stack, the interrupted stack is there as well. In a Go program, a piece
	 * of 72 bytes is the start of the goroutine's runtime.g.
	 */
	const struct stack_piece *pieces;
	size_t piece_count;

	struct script_stack script; /* only with USER_STACK_COPIED */

	struct wait_start wait;
	struct sleeper sleeper; /* if the wait is swept */
	struct wake_up wake_up;
	struct heap_change heap;
};

static inline bool sample_has_user_stack(const struct sample *sample)
{
	return sample->user_stack == USER_STACK_COPIED || sample->user_stack == USER_STACK_WALKED ||
	       sample->user_stack == USER_STACK_RECORDED;
}
