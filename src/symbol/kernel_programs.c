#include "symbol/kernel_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define MAX_FUNCTIONS 256 /* as in the kernel */

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint64_t tags[MAX_FUNCTIONS]; /* big-endian */
	struct bpf_func_info functions[MAX_FUNCTIONS];
};

/* Programs that were loaded one after another mostly share their types. */
struct last_types {
	uint32_t id;
	struct btf *btf;
};

static bool read_program(uint32_t id, struct program *program)
{
	AUTO(close) int fd = bpf_prog_get_fd_by_id(id);
	uint32_t size = sizeof(program->info);

	*program = (struct program){ .info = {
					     .nr_jited_ksyms = MAX_FUNCTIONS,
					     .jited_ksyms = (uintptr_t)program->starts,
					     .nr_jited_func_lens = MAX_FUNCTIONS,
					     .jited_func_lens = (uintptr_t)program->sizes,
					     .nr_prog_tags = MAX_FUNCTIONS,
					     .prog_tags = (uintptr_t)program->tags,
					     .nr_func_info = MAX_FUNCTIONS,
					     .func_info_rec_size = sizeof(program->functions[0]),
					     .func_info = (uintptr_t)program->functions,
				     } };
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &program->info, &size) < 0)
		return false;
	/* The first function is named by the tag of the whole program. */
	memcpy(&program->tags[0], program->info.tag, sizeof(program->tags[0]));
	return true;
}

/* The kernel prefers the name in the program's types, which is not cut to 15 bytes. */
static const char *function_name(const struct program *program, uint32_t index,
				 struct last_types *types)
{
	if (index >= program->info.nr_func_info)
		return index == 0 ? program->info.name : "F";
	if (types->id != program->info.btf_id) {
		btf__free(types->btf);
		types->id = program->info.btf_id;
		types->btf = btf__load_from_kernel_by_id(types->id);
	}

	const struct btf_type *type =
		types->btf ? btf__type_by_id(types->btf, program->functions[index].type_id) : NULL;
	const char *name = type ? btf__name_by_offset(types->btf, type->name_off) : NULL;
	return name ? name : "";
}

static void add_functions(struct kernel_jit *jit, const struct program *program,
			  struct last_types *types)
{
	uint32_t count = MIN(program->info.nr_jited_ksyms, MAX_FUNCTIONS);

	for (uint32_t i = 0; i < count && program->starts[i]; i++) {
		const char *function = function_name(program, i, types);
		AUTO(free)
		char *name = xasprintf("bpf_prog_%016" PRIx64 "%s%s", be64toh(program->tags[i]),
				       *function ? "_" : "", function);

		kernel_jit_apply(jit, &(struct kernel_symbol_event){ .start = program->starts[i],
								     .size = program->sizes[i],
								     .name = name });
	}
}

void kernel_programs_list(struct kernel_jit *jit, uint64_t loaded_before_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t suspended_ns = clock_boot_ns() - now_ns;
	AUTO(free) struct program *program = xmalloc(sizeof(*program));
	struct last_types types = { 0 };
	uint32_t id = 0;

	for (size_t i = 0; i < KERNEL_JIT_MAX_SYMBOLS && bpf_prog_get_next_id(id, &id) == 0; i++) {
		if (read_program(id, program) &&
		    program->info.load_time < loaded_before_ns + suspended_ns)
			add_functions(jit, program, &types);
	}
	btf__free(types.btf);
}
