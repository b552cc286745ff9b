#include "runtime/perl/bpf/walk.h"

#include "bpf/script/sampler.h"
