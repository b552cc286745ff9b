/* A sample between the unwinder and the namer: with the addresses that are to be its frames. */
#pragma once

#include "pipeline/traced_sample.h"
#include "unwind/unwinder.h"

struct walked_sample {
	struct traced_sample sample;
	enum user_stack user_stack;
	const struct user_frame *user_frames; /* innermost first */
	size_t user_frame_count;
	struct call_chain kernel_frames;
	uint64_t owner; /* as in fair_share.h */
	bool is_bare; /* there was no memory for any frame */
};
