/* Makes a runtime's sampler: the native one, with the walk that has been included before this. */
#pragma once

#include "bpf/script/walk.h"

/* The loader sets it. Unlike the variables in .bss and .rodata, it is not shared. */
const volatile __u64 own_sampler SEC(".rodata.own") = 0;

VERIFIED_ONCE int add_script_frames(__u64 sp)
{
	struct record_builder *builder = own_builder();
	__u64 start_code = 0;
	__u64 shape =
		builder && !builder->record.is_32_bit ? current_program_shape(&start_code) : 0;

	if (shape && script_known_file(shape, 0))
		script_walk(builder, own_sampler, shape, start_code, sp);
	return 0;
}

#define WALKS_SCRIPTS
#include "bpf/samplers/programs.h"
