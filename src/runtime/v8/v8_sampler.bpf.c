#include "runtime/v8/bpf/walk.h"

#include "bpf/script/sampler.h"
