#include "heap/entry.h"

#define MAX_PASSED_INSTRUCTIONS 16

static bool keeps_arguments(const struct instruction *one, enum heap_site kind)
{
	static const uint8_t needed[HEAP_SITE_COUNT] = {
		[HEAP_SITE_FREE] = 1,	[HEAP_SITE_REALLOC] = 2,  [HEAP_SITE_MALLOC] = 1,
		[HEAP_SITE_CALLOC] = 2, [HEAP_SITE_MEMALIGN] = 2, [HEAP_SITE_POSIX_MEMALIGN] = 3,
		[HEAP_SITE_MUNMAP] = 2, [HEAP_SITE_MPROTECT] = 3, [HEAP_SITE_MREMAP] = 5,
		[HEAP_SITE_MMAP] = 6,
	};

	return one->flow == FLOW_NEXT && one->kept_arguments >= needed[kind];
}

static bool ends_call(const struct returns *returns, uint64_t elf_vaddr)
{
	vector_for_each(end, &returns->ends)
		if (end->elf_vaddr == elf_vaddr)
			return true;
	return false;
}

uint64_t entry_choose(struct allocator_code *code, const struct known_function *function,
		      const struct returns *returns)
{
	struct instruction one = { .next_vaddr = function->elf_vaddr };
	uint64_t stepped_vaddr = 0;

	for (int i = 0; i < MAX_PASSED_INSTRUCTIONS; i++) {
		if (!allocator_code_decode(code, one.next_vaddr, &one))
			break;
		if (returns && site_has_result(function->kind) && ends_call(returns, one.elf_vaddr))
			break;
		/* The kernel's emulation of a call may leave a shadow stack behind. */
		if (one.breakpoint == BREAKPOINT_EMULATED && one.flow != FLOW_CALL)
			return one.elf_vaddr;
		if (one.breakpoint != BREAKPOINT_REFUSED && !stepped_vaddr)
			stepped_vaddr = one.elf_vaddr;
		if (!returns || !keeps_arguments(&one, function->kind) ||
		    one.next_vaddr >= returns->first_label_vaddr ||
		    known_functions_at(code->functions, one.next_vaddr))
			break;
	}
	return stepped_vaddr;
}

bool entry_only_forwards(struct allocator_code *code, const struct known_function *function)
{
	struct instruction one = { .next_vaddr = function->elf_vaddr };

	for (int i = 0; i < MAX_PASSED_INSTRUCTIONS; i++) {
		if (!allocator_code_decode(code, one.next_vaddr, &one))
			return false;
		if (!keeps_arguments(&one, function->kind))
			break;
	}
	if (one.flow != FLOW_JUMP)
		return false;

	struct destination to = allocator_code_destination(code, &one);
	return role_is_probed(to.role) && to.kind == function->kind;
}
