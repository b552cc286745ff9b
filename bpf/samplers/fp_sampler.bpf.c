/* The sampler for --unwind fp. */
#define BY_FRAME_POINTERS true
#include "bpf/samplers/programs.h"
