#include "runtime/beam/outside.h"

#include "runtime/beam/bpf/walk.h"

void beam_walk_outside(uint64_t sampler, uint64_t shape, uint64_t start_code)
{
	script_walk(own_builder(), sampler, shape, start_code);
}
