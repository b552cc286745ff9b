#include "runtime/luajit/outside.h"

#include "runtime/luajit/bpf/walk.h"

void luajit_walk_outside(uint64_t sampler, uint64_t shape, uint64_t start_code)
{
	script_walk(own_builder(), sampler, shape, start_code);
}
