#include "heap/paths.h"

#define MAX_INSTRUCTIONS 256

struct search {
	struct allocator_code *code;
	bool stops_at_probes;
	struct table seen;
	VECTOR(uint64_t) pending;
};

/* True if the instruction leaves the function, or may. */
static bool step(struct search *search, uint64_t elf_vaddr)
{
	struct instruction one;

	if (!allocator_code_decode(search->code, elf_vaddr, &one) || one.flow == FLOW_RETURN)
		return true;
	if (one.flow == FLOW_TRAP)
		return false;
	if (one.flow == FLOW_NEXT || one.flow == FLOW_BRANCH)
		vector_push(&search->pending, one.next_vaddr);
	if (one.flow == FLOW_NEXT)
		return false;

	struct destination to = allocator_code_destination(search->code, &one);
	if (to.role == ROLE_NO_RETURN || (search->stops_at_probes && role_is_probed(to.role)))
		return false;
	if (one.flow != FLOW_CALL && !to.elf_vaddr)
		return true;
	vector_push(&search->pending, one.flow == FLOW_CALL ? one.next_vaddr : to.elf_vaddr);
	return false;
}

static bool may_leave(struct allocator_code *code, uint64_t start_vaddr, bool stops_at_probes)
{
	struct search search = { code, stops_at_probes, TABLE_OF(uint64_t, bool), { 0 } };
	bool leaves = false;

	vector_push(&search.pending, start_vaddr);
	while (search.pending.count && !leaves) {
		uint64_t elf_vaddr = search.pending.items[--search.pending.count];
		bool is_new;

		table_insert(&search.seen, &elf_vaddr, &is_new);
		leaves = search.seen.count > MAX_INSTRUCTIONS ||
			 (is_new && step(&search, elf_vaddr));
	}
	table_done(&search.seen);
	vector_done(&search.pending);
	return leaves;
}

bool paths_may_return(struct allocator_code *code, struct destination callee)
{
	return callee.role != ROLE_NO_RETURN &&
	       (!callee.elf_vaddr || may_leave(code, callee.elf_vaddr, false));
}

bool paths_may_bypass_probes(struct allocator_code *code, uint64_t start_vaddr)
{
	return may_leave(code, start_vaddr, true);
}
