#include "runtime/v8/outside.h"

#include "runtime/v8/bpf/walk.h"

void v8_walk_outside(uint64_t sampler, uint64_t shape, uint64_t start_code)
{
	script_walk(own_builder(), sampler, shape, start_code);
}
