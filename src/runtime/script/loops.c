#include "runtime/script/loops.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/prefix.h"
#include "base/table.h"
#include "runtime/script/branches.h"

#define CACHED_FILES 251
#define CACHED_SITES 4093
#define ROLE_MASK UINT64_C(7)
#define MIN_CORE_BYTES (10 * KIB)
#define MAX_PARTS 3
/* The scan takes some operands for jumps, but not so many that lead to one function. */
#define MIN_JUMPS_INTO_PART 8

struct loop_file {
	uint64_t binary_id;
	uint64_t loop_vaddr; /* 0 if it is no interpreter */
	uint64_t core_vaddr; /* of the function that it leaves the instructions to, or 0 */
	bool was_scanned;
	uint64_t part_vaddrs[MAX_PARTS];
	size_t part_count;
};

struct script_loops {
	const struct loop_recipe *recipe;
	_Atomic(uint64_t) sites[CACHED_SITES]; /* a hash, with the role in its lowest bits */
	pthread_mutex_t lock;
	struct loop_file files[CACHED_FILES];
};

struct script_loops *script_loops_new(const struct loop_recipe *recipe)
{
	struct script_loops *loops = xzalloc(sizeof(*loops));

	loops->recipe = recipe;
	pthread_mutex_init(&loops->lock, NULL);
	return loops;
}

void script_loops_free(void *loops)
{
	pthread_mutex_destroy(&((struct script_loops *)loops)->lock);
	free(loops);
}

/* A part has no name in a stripped file. But only its own function jumps into its middle. */
static void find_parts(struct loop_file *file, struct binary *binary, enum abi abi)
{
	struct vaddr_list targets = branches_out_of(binary, file->loop_vaddr, abi, false);
	struct table jumps_into = TABLE_OF(uint64_t, size_t);

	vector_for_each(target, &targets) {
		uint64_t start_vaddr = binary_function_at(binary, *target).start_vaddr;
		size_t *jumps = table_insert(&jumps_into, &start_vaddr, NULL);

		if (++*jumps == MIN_JUMPS_INTO_PART && file->part_count < MAX_PARTS)
			file->part_vaddrs[file->part_count++] = start_vaddr;
	}
	vector_done(&targets);
	table_done(&jumps_into);
	file->was_scanned = true;
}

/* Takes the candidate for the loop if it calls a larger function than any before. */
static void consider_loop(struct loop_file *file, struct binary *binary, enum abi abi,
			  uint64_t candidate, size_t *core_bytes)
{
	struct vaddr_list callees = branches_to_functions(binary, candidate, abi);

	vector_for_each(callee, &callees) {
		size_t bytes = branches_function_bytes(binary, *callee);

		if (bytes > *core_bytes) {
			*core_bytes = bytes;
			file->loop_vaddr = candidate;
			file->core_vaddr = *callee;
		}
	}
	vector_done(&callees);
}

static struct loop_file examine(const struct loop_recipe *recipe, struct binary *binary,
				enum abi abi)
{
	struct loop_file file = { binary_id(binary),
				  .loop_vaddr = binary_export_vaddr(binary, recipe->loop) };
	uint64_t caller = recipe->caller ? binary_export_vaddr(binary, recipe->caller) : 0;
	size_t core_bytes = MIN_CORE_BYTES;

	if (caller && file.loop_vaddr) {
		consider_loop(&file, binary, abi, file.loop_vaddr, &core_bytes);
	} else if (caller) {
		struct vaddr_list callees = branches_to_functions(binary, caller, abi);

		vector_for_each(callee, &callees)
			consider_loop(&file, binary, abi, *callee, &core_bytes);
		vector_done(&callees);
	}
	return file;
}

static enum loop_role role_in_file(const struct loop_recipe *recipe, struct loop_file *file,
				   const struct code_location *code, enum abi abi)
{
	struct binary_function function = binary_function_at(code->binary, code->elf_vaddr);
	const char *name = function.name;

	if (function.start_vaddr == file->loop_vaddr)
		return LOOP_ROLE_LOOP;
	if (function.start_vaddr == file->core_vaddr)
		return LOOP_ROLE_HANDLER;
	if (name && starts_with(name, recipe->loop) && name[strlen(recipe->loop)] == '.')
		return LOOP_ROLE_LOOP;
	if (name)
		return recipe->handler_prefix && starts_with(name, recipe->handler_prefix)
			       ? LOOP_ROLE_HANDLER
			       : LOOP_ROLE_OTHER;
	if (!file->was_scanned)
		find_parts(file, code->binary, abi);
	for (size_t i = 0; i < file->part_count; i++) {
		if (file->part_vaddrs[i] == function.start_vaddr)
			return LOOP_ROLE_LOOP;
	}
	return LOOP_ROLE_OTHER;
}

enum loop_role script_loops_role(struct script_loops *loops, const struct code_location *code,
				 enum abi abi)
{
	if (code->kind != CODE_BINARY)
		return LOOP_ROLE_NONE;

	uint64_t id = binary_id(code->binary);
	uint64_t hash =
		hash_bytes((uint64_t[]){ id, code->elf_vaddr }, 2 * sizeof(id)) & ~ROLE_MASK;
	_Atomic(uint64_t) *site = &loops->sites[hash % CACHED_SITES];
	uint64_t known = *site;

	if ((known & ~ROLE_MASK) == hash)
		return known & ROLE_MASK;

	LOCK_SCOPE(&loops->lock);
	READ_SCOPE(reads);
	struct loop_file *file = &loops->files[id % CACHED_FILES];
	if (file->binary_id != id)
		*file = examine(loops->recipe, code->binary, abi);

	enum loop_role role =
		file->loop_vaddr ? role_in_file(loops->recipe, file, code, abi) : LOOP_ROLE_NONE;
	if (!reads.rc)
		*site = hash | role;
	else
		file->binary_id = 0;
	return role;
}
