/* The sampler for a host without interpreters. */
#include "bpf/samplers/programs.h"
