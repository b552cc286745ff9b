/* Makes a runtime's sampler: the native one, with the walk that has been included before this. */
#pragma once

#include "bpf/script/walk.h"

/* The loader sets it. Unlike the variables in .bss and .rodata, it is not shared. */
const volatile __u64 own_sampler SEC(".rodata.own") = 0;

VERIFIED_ONCE int search_for_script_thread(void)
{
	struct record_builder *builder = own_builder();
	__u64 start_code = 0;
	__u64 shape =
		builder && !builder->record.is_32_bit ? current_program_shape(&start_code) : 0;

	if (!shape || !script_known_file(shape, 0))
		return false;
	script_find_thread(builder, own_sampler, shape, start_code);
	if (!builder->script.is_found && script_known_file(shape, 1))
		++*script_variant_turn();
	return true;
}

static __always_inline bool find_script_thread(struct record_builder *builder,
					       const struct user_registers *registers)
{
	builder->script.registers = (struct script_registers){
		.sp = registers->sp,
		.fp = registers->fp,
		.last_saved = LAST_SAVED_REGISTER(registers),
		.pc = registers->pc,
		.link = LINK_REGISTER(registers),
		.x20 = X20_REGISTER(registers),
	};
	return search_for_script_thread();
}

#define WALKS_SCRIPTS
#include "bpf/samplers/programs.h"
