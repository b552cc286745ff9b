/*
 * Puts a sample's script frames into its native stack. Each run takes the place of the call of the
 * loop that executes it. A merger belongs to one thread.
 */
#pragma once

#include "runtime/script/codes.h"

struct script_merger;

/* codes is borrowed. */
struct script_merger *script_merger_new(struct script_codes *codes);
void script_merger_free(struct script_merger *merger);

/*
 * Replaces the trace's frames with ones that are good until the next call, as far as codes' are.
 * state is that of the sample's program, or NULL.
 */
void script_merge(struct script_merger *merger, const struct script_runtime *runtime, void *shared,
		  void *state, const struct sample *sample, struct user_stack_trace *trace);
