/* V8's part in a walk. All its frames have frame pointers, but some builtins have no frame. */
#pragma once

#include "runtime/v8/code.h"
#include "unwind/runtime_stepper.h"

struct v8_frames {
	struct v8_codes *codes;
	const struct binary *engine; /* V8's file, for the sample in hand */
	uint64_t builtins_vaddr, builtins_bytes; /* 0 until one has been met */
};

enum runtime_outcome v8_frames_step(struct v8_frames *frames, struct runtime_step *step);
