/* Names perf's frames as the usual collapsers do, so that their files compare with ours. */
#pragma once

#include "format/perf_script/line.h"
#include "profile/profile.h"

/* Appends the frames of one line, leaf first. A JIT's map may join several as "outer->inner". */
void perf_script_add_frames(struct profile *profile, const struct perf_script_frame *from,
			    struct frame_ids *stack);

uint32_t perf_script_root_frame(struct profile *profile, struct perf_script_text comm);
