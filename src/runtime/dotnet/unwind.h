/*
 * Steps out of a managed function on x86-64. Its unwind codes are those of Windows: they list what
 * the prologue does, last first, and an epilogue is known by its instructions. Both are untrusted.
 */
#pragma once

#include "base/cursor.h"
#include "unwind/registers.h"
#include "unwind/stack_memory.h"

#define DOTNET_MAX_UNWIND_BYTES (4 + 2 * UINT8_MAX)
#define DOTNET_MAX_EPILOGUE_BYTES 32

/* By its first four bytes. */
size_t dotnet_unwind_info_size(uint32_t head);

/* Whether it starts in a frame that is there already, having replaced other code on the stack. */
bool dotnet_unwind_inherits_frame(struct cursor info);

/*
 * These make the registers the caller's. offset is that of pc in its function. They return 0,
 * -ENODATA if the stack lacks the return address, or -EINVAL.
 */
int dotnet_unwind_by_codes(struct cursor info, uint64_t offset, struct stack_memory *stack,
			   struct registers *registers);

/* code starts at pc. -ENOENT, and no change, unless the function has begun to leave its frame. */
int dotnet_unwind_epilogue(struct cursor code, uint64_t offset, uint64_t function_size,
			   struct stack_memory *stack, struct registers *registers);

/* False if as little as these bytes show that dotnet_unwind_epilogue() would give -ENOENT. */
bool dotnet_unwind_may_be_epilogue(struct cursor code);

/* Where the return address lies at sp. */
int dotnet_unwind_return(struct stack_memory *stack, struct registers *registers);
