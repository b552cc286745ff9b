/*
 * Loads samplers (bpf/samplers/programs.h) when they are needed, and gives them to the entries.
 * Verifying one takes tens of milliseconds, so once sampling has begun that is done on a thread of
 * its own.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "event/source.h"

struct hostprof_bpf;
struct samplers;

/* Borrows the main object, which is loaded, and the path of the BTF that it was relocated by. */
struct samplers *samplers_new(struct hostprof_bpf *main, const char *btf_path);
void samplers_free(struct samplers *samplers);

/* Asks for that of a runtime, by its number. From any thread, and never blocks. */
void samplers_want(struct samplers *samplers, unsigned int number, sampler_object *object);

/* Loads those that are wanted so far, or else the native one. Returns 0 or -errno. */
int samplers_start(struct samplers *samplers, bool by_frame_pointers);
