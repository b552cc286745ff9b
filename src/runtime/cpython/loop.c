#include "runtime/cpython/loop.h"

#include "base/alloc.h"
#include "base/table.h"
#include "binary/binary.h"

#define LOOP_SYMBOL "_PyEval_EvalFrameDefault"
#define HANDLER_PREFIX "_TAIL_CALL_"

#define CACHED_FILES 251
#define CACHED_SITES 4093
#define MAX_LOOP_BYTES (256 * KIB)
#define MAX_PARTS 3
#define MAX_JUMPS 8192
/* The scan takes some operands for jumps, but not so many that lead to one function. */
#define MIN_JUMPS_INTO_PART 8

struct loop_file {
	uint64_t binary_id;
	uint64_t loop_vaddr; /* 0 if it is no interpreter */
	bool was_scanned;
	uint64_t part_vaddrs[MAX_PARTS];
	size_t part_count;
};

struct site {
	uint64_t binary_id, elf_vaddr;
	enum loop_role role;
};

struct python_loops {
	struct loop_file files[CACHED_FILES];
	struct site sites[CACHED_SITES];
};

struct python_loops *python_loops_new(void)
{
	return xzalloc(sizeof(struct python_loops));
}

void python_loops_free(struct python_loops *loops)
{
	free(loops);
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Where a far jump at the start of code would lead, or 0. */
static uint64_t jump_target(struct cursor code, uint64_t elf_vaddr, enum abi abi)
{
	if (abi == ABI_ARM64) {
		uint32_t word = cursor_u32(&code);
		bool is_b = elf_vaddr % 4 == 0 && word >> 26 == 5;

		return is_b ? elf_vaddr + (uint64_t)((int32_t)(word << 6) / 16) : 0;
	}

	uint8_t opcode = cursor_u8(&code);
	bool is_jmp = opcode == 0xe9, is_jcc = opcode == 0x0f && cursor_u8(&code) >> 4 == 8;
	if (!is_jmp && !is_jcc)
		return 0;

	int32_t distance = (int32_t)cursor_u32(&code);
	return code.failed ? 0 : elf_vaddr + (is_jmp ? 5 : 6) + (uint64_t)distance;
}

static bool is_in_function(struct binary *binary, uint64_t elf_vaddr, uint64_t start_vaddr)
{
	return binary_is_code(binary, elf_vaddr) &&
	       binary_function_at(binary, elf_vaddr).start_vaddr == start_vaddr;
}

static size_t function_bytes(struct binary *binary, uint64_t start_vaddr)
{
	size_t inside = 0, outside = MAX_LOOP_BYTES;

	while (outside - inside > 1) {
		size_t middle = (inside + outside) / 2;

		*(is_in_function(binary, start_vaddr + middle, start_vaddr) ? &inside : &outside) =
			middle;
	}
	return outside;
}

/* A part has no name in a stripped file. But only its own function jumps into its middle. */
static void find_parts(struct loop_file *file, struct binary *binary, enum abi abi)
{
	size_t size = function_bytes(binary, file->loop_vaddr);
	struct cursor code = binary_code_from(binary, file->loop_vaddr, size);
	struct table targets = TABLE_OF(uint64_t, bool);
	struct table jumps_into = TABLE_OF(uint64_t, size_t);

	for (size_t at = 0; at < code.left && targets.count < MAX_JUMPS; at++) {
		uint64_t target = jump_target(cursor_from(code, at), file->loop_vaddr + at, abi);

		if (target && target - file->loop_vaddr >= size && binary_is_code(binary, target))
			*(bool *)table_insert(&targets, &target, NULL) = true;
	}
	table_for_each(bool, entry, &targets) {
		const uint64_t *target = table_key_of(&targets, entry);
		uint64_t start_vaddr = binary_function_at(binary, *target).start_vaddr;
		size_t *jumps = table_insert(&jumps_into, &start_vaddr, NULL);

		if (++*jumps == MIN_JUMPS_INTO_PART && file->part_count < MAX_PARTS)
			file->part_vaddrs[file->part_count++] = start_vaddr;
	}
	table_done(&targets);
	table_done(&jumps_into);
	file->was_scanned = true;
}

static enum loop_role role_in_file(struct loop_file *file, const struct code_location *code,
				   enum abi abi)
{
	struct binary_function function = binary_function_at(code->binary, code->elf_vaddr);

	if (function.start_vaddr == file->loop_vaddr)
		return LOOP_ROLE_LOOP;
	if (function.name && starts_with(function.name, LOOP_SYMBOL "."))
		return LOOP_ROLE_LOOP;
	if (function.name)
		return starts_with(function.name, HANDLER_PREFIX) ? LOOP_ROLE_HANDLER
								  : LOOP_ROLE_OTHER;
	if (!file->was_scanned)
		find_parts(file, code->binary, abi);
	for (size_t i = 0; i < file->part_count; i++) {
		if (file->part_vaddrs[i] == function.start_vaddr)
			return LOOP_ROLE_LOOP;
	}
	return LOOP_ROLE_OTHER;
}

enum loop_role python_loops_role(struct python_loops *loops, const struct code_location *code,
				 enum abi abi)
{
	if (code->kind != CODE_BINARY)
		return LOOP_ROLE_NONE;

	uint64_t id = binary_id(code->binary);
	struct site *site = &loops->sites[(code->elf_vaddr + id) % CACHED_SITES];
	if (site->binary_id == id && site->elf_vaddr == code->elf_vaddr)
		return site->role;

	READ_SCOPE(reads);
	struct loop_file *file = &loops->files[id % CACHED_FILES];
	if (file->binary_id != id)
		*file = (struct loop_file){ .binary_id = id,
					    .loop_vaddr = binary_export_vaddr(code->binary,
									      LOOP_SYMBOL) };

	enum loop_role role = file->loop_vaddr ? role_in_file(file, code, abi) : LOOP_ROLE_NONE;
	if (!reads.rc)
		*site = (struct site){ id, code->elf_vaddr, role };
	else
		file->binary_id = 0;
	return role;
}
