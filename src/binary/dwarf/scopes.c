#include "binary/dwarf/scopes.h"

#include <dwarf.h>

#include "base/memory_budget.h"

#define MAX_DEPTH 512
#define MAX_SCOPES_AND_RANGES (4 * MIB)
#define BYTES_PER_SCOPE 64 /* or per range, with room to sort */
/* To find an entry's sibling, libdw may read all that is inside it: once more for each level. */
#define MAX_BYTES_PASSED GIB

#define NO_SCOPE UINT32_MAX

struct level {
	Dwarf_Die die;
	uint32_t scope;
	bool lacks_ranges;
};

struct walk {
	struct dwarf_scopes *index;
	const struct dwarf_file *file;
	const struct split_unit *split;
	size_t budget, bytes_passed;
	size_t depth;
	struct level levels[MAX_DEPTH];
};

static bool add_ranges(struct walk *walk, struct dwarf_ranges *ranges, Dwarf_Die *die)
{
	uint32_t owner = (uint32_t)walk->index->scopes.count;

	if (walk->split)
		return split_unit_add_ranges(walk->split, ranges, walk->file, die, owner,
					     &walk->budget);
	return dwarf_ranges_add(ranges, walk->file, die, owner, &walk->budget);
}

static bool enter(struct walk *walk, struct level *level)
{
	struct dwarf_scopes *index = walk->index;
	int tag = dwarf_tag(&level->die);

	level->scope = NO_SCOPE;
	if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
		return true;
	if (!walk->budget--)
		return false;

	struct dwarf_scope scope = { .die_offset = (uint32_t)dwarf_dieoffset(&level->die),
				     .first_range = (uint32_t)index->calls.count };
	struct dwarf_ranges *ranges = tag == DW_TAG_subprogram ? &index->functions : &index->calls;
	size_t known = ranges->count;

	if (!add_ranges(walk, ranges, &level->die))
		return false;
	scope.range_count = (uint32_t)index->calls.count - scope.first_range;
	level->lacks_ranges = ranges->count == known;
	/* Most functions are mere declarations. */
	if (!level->lacks_ranges || tag == DW_TAG_inlined_subroutine) {
		level->scope = (uint32_t)index->scopes.count;
		vector_push(&index->scopes, scope);
	}
	return true;
}

/*
 * In DWARF 4, gcc may open a call's list with an empty range at the start of the unit, which reads
 * as the end of the list. Such a call takes the ranges of those inside it, lest they seem to come
 * straight from its caller.
 */
static bool close_scope(struct walk *walk, const struct level *level)
{
	if (level->scope == NO_SCOPE)
		return true;

	struct dwarf_scope *scope = &walk->index->scopes.items[level->scope];

	scope->end = (uint32_t)walk->index->scopes.count;
	if (!level->lacks_ranges)
		return true;
	scope->range_count = (uint32_t)walk->index->calls.count - scope->first_range;
	return !__builtin_sub_overflow(walk->budget, scope->range_count, &walk->budget);
}

/* Moves on to the next sibling, of this entry or else of the nearest ancestor that has one. */
static bool leave(struct walk *walk)
{
	for (; walk->depth; walk->depth--) {
		struct level *level = &walk->levels[walk->depth];
		Dwarf_Die next = { 0 };
		int rc = dwarf_siblingof(&level->die, &next);

		if (next.addr)
			walk->bytes_passed += (uintptr_t)next.addr - (uintptr_t)level->die.addr;
		if (rc < 0 || walk->bytes_passed > MAX_BYTES_PASSED || !close_scope(walk, level))
			return false;
		if (rc == 0) {
			level->die = next;
			break;
		}
	}
	return true;
}

/* Visits every entry, since gcc puts the code of lambdas and local classes within their types. */
static bool walk_unit(struct walk *walk)
{
	do {
		struct level *level = &walk->levels[walk->depth];

		if (walk->depth + 1 == MAX_DEPTH || !enter(walk, level))
			return false;

		int rc = dwarf_child(&level->die, &level[1].die);
		if (rc == 0)
			walk->depth++;
		else if (rc < 0 || !leave(walk))
			return false;
	} while (walk->depth);
	return true;
}

bool dwarf_scopes_init(struct dwarf_scopes *index, const struct dwarf_file *file, Dwarf_Die *unit,
		       const struct split_unit *split)
{
	AUTO(free) struct walk *walk = xzalloc(sizeof(*walk));

	*index = (struct dwarf_scopes){ 0 };
	walk->index = index;
	walk->file = file;
	walk->split = split;
	walk->budget = MIN(MAX_SCOPES_AND_RANGES, memory_budget_measure_room() / BYTES_PER_SCOPE);
	walk->levels[0].die = *unit;
	if (dwarf_tag(unit) != DW_TAG_compile_unit || !walk_unit(walk)) {
		dwarf_scopes_done(index);
		return false;
	}
	dwarf_ranges_sort(&index->functions);
	return true;
}

void dwarf_scopes_done(struct dwarf_scopes *index)
{
	vector_done(&index->scopes);
	vector_done(&index->functions);
	vector_done(&index->calls);
}

size_t dwarf_scopes_memory_bytes(const struct dwarf_scopes *index)
{
	return index->scopes.capacity * sizeof(struct dwarf_scope) +
	       (index->functions.capacity + index->calls.capacity) * sizeof(struct dwarf_range);
}

static bool call_holds(const struct dwarf_scopes *index, uint32_t scope, uint64_t elf_vaddr)
{
	const struct dwarf_scope *call = &index->scopes.items[scope];

	for (size_t i = 0; i < call->range_count; i++)
		if (dwarf_range_holds(&index->calls.items[call->first_range + i], elf_vaddr))
			return true;
	return false;
}

size_t dwarf_scopes_at(const struct dwarf_scopes *index, uint64_t elf_vaddr, uint32_t *die_offsets,
		       size_t max_count)
{
	const struct dwarf_range *function = dwarf_ranges_find(&index->functions, elf_vaddr);
	const struct dwarf_scope *scopes = index->scopes.items;
	size_t count = 0;

	if (!function)
		return 0;
	for (uint32_t at = function->owner, end = at + 1; at < end && count < max_count;) {
		if (count && !call_holds(index, at, elf_vaddr)) {
			at = scopes[at].end;
			continue;
		}
		die_offsets[count++] = scopes[at].die_offset;
		end = scopes[at++].end;
	}
	return count;
}
