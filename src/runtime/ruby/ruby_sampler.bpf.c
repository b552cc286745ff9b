#include "runtime/ruby/bpf/walk.h"

#include "bpf/script/sampler.h"
