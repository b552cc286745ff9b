#include "runtime/script/branches.h"

#include "base/table.h"

#define MAX_FUNCTION_BYTES (256 * KIB)
#define MAX_TARGETS 8192
#define MAX_CALLEES 256

/* Where a far jump or call at the start of code would lead, or 0. */
static uint64_t target_of(struct cursor code, uint64_t elf_vaddr, enum abi abi, bool with_calls)
{
	if (abi == ABI_ARM64) {
		uint32_t word = cursor_u32(&code);
		bool is_branch = word >> 26 == 5 || (with_calls && word >> 26 == 37);

		return is_branch && elf_vaddr % 4 == 0
			       ? elf_vaddr + (uint64_t)((int32_t)(word << 6) / 16)
			       : 0;
	}

	uint8_t opcode = cursor_u8(&code);
	bool is_plain = opcode == 0xe9 || (with_calls && opcode == 0xe8);
	if (!is_plain && (opcode != 0x0f || cursor_u8(&code) >> 4 != 8))
		return 0;

	int32_t distance = (int32_t)cursor_u32(&code);
	return code.failed ? 0 : elf_vaddr + (is_plain ? 5 : 6) + (uint64_t)distance;
}

static bool is_in_function(struct binary *binary, uint64_t elf_vaddr, uint64_t start_vaddr)
{
	return binary_is_code(binary, elf_vaddr) &&
	       binary_function_at(binary, elf_vaddr).start_vaddr == start_vaddr;
}

size_t branches_function_bytes(struct binary *binary, uint64_t start_vaddr)
{
	size_t inside = 0, outside = MAX_FUNCTION_BYTES;

	while (outside - inside > 1) {
		size_t middle = (inside + outside) / 2;

		*(is_in_function(binary, start_vaddr + middle, start_vaddr) ? &inside : &outside) =
			middle;
	}
	return outside;
}

struct vaddr_list branches_out_of(struct binary *binary, uint64_t start_vaddr, enum abi abi,
				  bool with_calls)
{
	size_t size = branches_function_bytes(binary, start_vaddr);
	struct cursor code = binary_code_from(binary, start_vaddr, size);
	struct table seen = TABLE_OF(uint64_t, bool);
	struct vaddr_list targets = { 0 };

	for (size_t at = 0; at < code.left && targets.count < MAX_TARGETS; at++) {
		uint64_t target =
			target_of(cursor_from(code, at), start_vaddr + at, abi, with_calls);
		bool is_new = false;

		if (target && target - start_vaddr >= size && binary_is_code(binary, target))
			table_insert(&seen, &target, &is_new);
		if (is_new)
			vector_push(&targets, target);
	}
	table_done(&seen);
	return targets;
}

struct vaddr_list branches_to_functions(struct binary *binary, uint64_t start_vaddr, enum abi abi)
{
	struct vaddr_list targets = branches_out_of(binary, start_vaddr, abi, true);
	size_t kept = 0;

	vector_for_each(target, &targets) {
		/* Code that nothing describes counts as a function at each of its bytes. */
		if (kept < MAX_CALLEES && is_in_function(binary, *target + 1, *target))
			targets.items[kept++] = *target;
	}
	targets.count = kept;
	return targets;
}
