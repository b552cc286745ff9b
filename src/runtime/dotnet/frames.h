/* The step through a frame of managed code, or of one of the runtime's stubs. */
#pragma once

#include "runtime/dotnet/code.h"
#include "unwind/runtime_stepper.h"

struct dotnet_frames {
	struct dotnet_codes codes;

	const struct dotnet_code *last_code; /* of this walk, or NULL */
	size_t last_depth; /* the number of frames, with that one */

	uint64_t barrier_page; /* its number, once it has been found */
};

enum runtime_outcome dotnet_frames_step(struct dotnet_frames *frames, struct runtime_step *step);

/* At the end of each walk. */
bool dotnet_frames_confirm(struct dotnet_frames *frames);
