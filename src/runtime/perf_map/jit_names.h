/*
 * Names frames from the perf maps of all processes. It follows each program, from a fork or exec
 * to an exec or exit, so that its map is opened while it lives and serves only its own samples.
 * It belongs to the unwinding thread, but for jit_names_see().
 */
#pragma once

#include "event/event.h"
#include "unwind/unwinder.h"

struct jit_names;

struct jit_names *jit_names_new(void);
void jit_names_free(struct jit_names *names);
DEFINE_AUTO(struct jit_names *, jit_names_free)

/* Must be shown each event but a sample, as early as can be. Never blocks. */
void jit_names_see(struct jit_names *names, const struct event *event, bool selected);

/* Sets jit_name in the frames of a sample. The names are good until the next call. */
void jit_names_apply(struct jit_names *names, const struct event *sample,
		     struct user_stack_trace *trace);

/* Lets go of the programs that ended before horizon_ns. */
void jit_names_end_batch(struct jit_names *names, uint64_t horizon_ns);

/* Drops about that many bytes of the maps that can be read again. Returns whether it had any. */
bool jit_names_evict(struct jit_names *names, size_t bytes);
