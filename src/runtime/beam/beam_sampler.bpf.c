#include "runtime/beam/bpf/walk.h"

#include "bpf/script/sampler.h"
