#include "runtime/hotspot/bpf/walk.h"

#include "bpf/script/sampler.h"
