/* The account of a run's samples: each one taken is written, or lost for a reason. */
#pragma once

#include <stdint.h>

/* Each gives the enum, the summary's key and the advice. */
#define FOR_EACH_LOSS(X)                                                                \
	X(RING_FULL, "ring_full", "lower -F, or cap the copies with --stack-bytes 16K") \
	X(BACKLOG, "backlog", "lower -F, or give hostprof more CPU time")               \
	X(LATE_NAME, "late_name",                                                       \
	  "their container had no name yet to filter by; choose it by its id")          \
	X(HEAP_FULL, "heap_full", "too many allocations were in use to follow them all; raise -c")

#define FOR_EACH_TRUNCATION(X)                                                                                 \
	X(STACK_CAP, "stack_cap", "its stacks are deeper than there was room to copy")                         \
	X(STACK_UNREADABLE, "stack_unreadable",                                                                \
	  "the stack was swapped out or changing when it was read")                                            \
	X(NO_CFI, "no_cfi",                                                                                    \
	  "that code has no unwind tables; if a compiler made it, build it with -fasynchronous-unwind-tables") \
	X(GENERATED_CODE, "generated_code",                                                                    \
	  "the code that its JIT made was gone, or showed no way back to its caller")                          \
	X(BAD_CFI, "bad_cfi", "the program's unwind tables are wrong there")                                   \
	X(NO_MAPPING, "no_mapping", "the process ended before its mappings could be read")                     \
	X(FILE_GONE, "file_gone", "a mapped file was gone, changed or stalled when it was read")               \
	X(DEPTH_LIMIT, "depth_limit", "the stack has more frames than can be kept")                            \
	X(FRAME_POINTERS, "frame_pointers", "use --unwind full, or build with frame pointers")                 \
	X(RUNTIME, "runtime", "the process had ended, or its runtime's frames were changing")                  \
	X(MEMORY_LIMIT, "memory_limit", "raise --max-memory, or record for a shorter time")

enum loss {
#define X(name, key, advice) LOSS_##name,
	FOR_EACH_LOSS(X)
#undef X
	LOSS_COUNT
};

enum truncation {
	TRUNCATION_NONE = -1,
#define X(name, key, advice) TRUNCATION_##name,
	FOR_EACH_TRUNCATION(X)
#undef X
	TRUNCATION_COUNT
};

struct account {
	uint64_t taken;
	uint64_t written;
	uint64_t complete, guessed, named; /* of the written */
	uint64_t lost[LOSS_COUNT];
	uint64_t truncated[TRUNCATION_COUNT];
};
