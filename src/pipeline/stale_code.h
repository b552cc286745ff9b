/*
 * Finds frames whose mapping is not what we think it is.
 *
 * The kernel reports neither munmap() nor mremap(), so generated code can move to where a closed
 * library lay. Each sample tells how much code its process has. While that is what we know of,
 * nothing has gone. Otherwise each library in a stack must prove that it is still there, once for
 * each change: by the bytes of the instruction that ran, or by a call before a return address.
 * In text that was moved and may differ from its file, each instruction that ran is checked.
 * It starts zeroed, and belongs to the thread that unwinds.
 */
#pragma once

#include "process/process.h"
#include "unwind/unwinder.h"

#define STALE_CODE_PROOFS 2048

struct stale_code {
	uint64_t proofs[STALE_CODE_PROOFS]; /* on a collision the later wins */
};

struct stale_finding {
	size_t sound_frames; /* those inside the first that is known to be wrong; else SIZE_MAX */
	bool has_doubt; /* so the mappings are worth reading again */
};

struct stale_finding stale_code_find(struct stale_code *stale, const struct process *process,
				     const struct sample *sample,
				     const struct user_stack_trace *trace);

/* The process's mappings have just been read, which is proof enough where no bytes tell. */
void stale_code_trust(struct stale_code *stale, const struct process *process,
		      const struct sample *sample, const struct user_stack_trace *trace);
