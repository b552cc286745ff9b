#include "runtime/luajit/bpf/walk.h"

#include "bpf/script/sampler.h"
