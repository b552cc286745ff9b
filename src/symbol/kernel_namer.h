/*
 * Kernel addresses in, a profile's frames out: for the kernel itself, its modules, and the code
 * that it makes as it runs. Events must come in the order of time. A namer belongs to its
 * profile's thread.
 */
#pragma once

#include "event/event.h"
#include "profile/profile.h"
#include "symbol/kallsyms.h"

struct kernel_namer;

/*
 * Notes the modules and BPF programs that are there now; the list of modules is the file beside
 * kallsyms_path. That path is borrowed, and is read when a frame needs it. If it is KALLSYMS_PATH,
 * the kernel is asked first.
 */
struct kernel_namer *kernel_namer_new(struct profile *profile, const char *kallsyms_path);
void kernel_namer_free(struct kernel_namer *namer);

/*
 * Before the first frame: gives those of the kernel itself a mapping and addresses. These are
 * moved to a fixed place, so that a profile does not give away where the kernel lies.
 */
void kernel_namer_keep_addresses(struct kernel_namer *namer, const char *notes_path);

/* Goes on with another profile. */
void kernel_namer_set_profile(struct kernel_namer *namer, struct profile *profile);

/* Takes an EVENT_KERNEL_SYMBOL or an EVENT_GAP. */
void kernel_namer_apply(struct kernel_namer *namer, const struct event *event);

struct kernel_stack {
	struct call_chain chain;
	uint64_t time_ns;
	struct wait_start wait; /* the sample's, as is the next */
	struct wake_up wake_up;
};

/* Of a waker's stack: whether the sampled thread had no part in it. */
bool kernel_namer_is_interrupt(struct kernel_namer *namer, const struct kernel_stack *kernel);

/* Appends the frames to stack, outermost first, and returns whether all have a name. */
bool kernel_namer_append(struct kernel_namer *namer, const struct kernel_stack *kernel,
			 struct frame_ids *stack);
