#include "runtime/cpython/bpf/walk.h"

#include "bpf/script/sampler.h"
