#include "runtime/perl/outside.h"

#include "runtime/perl/bpf/walk.h"

void perl_walk_outside(uint64_t sampler, uint64_t shape, uint64_t start_code)
{
	script_walk(own_builder(), sampler, shape, start_code);
}
