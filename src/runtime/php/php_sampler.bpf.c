#include "runtime/php/bpf/walk.h"

#include "bpf/script/sampler.h"
