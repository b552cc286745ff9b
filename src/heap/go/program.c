#include "heap/go/program.h"

#include <errno.h>
#include <string.h>

#include "binary/go/table.h"
#include "heap/instruction.h"
#include "unwind/arm64/code.h"

#define MAX_FUNCTION_BYTES (16 * KIB)
#define COMPARED_BYTES 64

struct go_program {
	struct elf_image elf;
	struct go_table *table;
	uint64_t bias;
	struct go_profiler profiler;
	uint64_t landmark_vaddr;
	uint8_t landmark[COMPARED_BYTES];
};

static int open_table(struct foreign_file *file, struct go_program **out)
{
	AUTO(go_program_free) struct go_program *program = xzalloc(sizeof(*program));

	if (elf_image_init(&program->elf, file) < 0 || program->elf.word_size != sizeof(uint64_t))
		return -ENOEXEC;
	program->table = go_table_open(&program->elf);
	if (!program->table)
		return -ENOEXEC;
	*out = TAKE(program);
	return 0;
}

bool go_program_is(struct foreign_file *file)
{
	AUTO(go_program_free) struct go_program *program = NULL;

	return open_table(file, &program) == 0;
}

void go_program_free(struct go_program *program)
{
	go_table_free(program->table);
	elf_image_done(&program->elf);
	free(program);
}

static bool is_variable(const struct elf_image *elf, uint64_t elf_vaddr)
{
	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    elf_vaddr - segment->p_vaddr < segment->p_memsz)
			return elf_vaddr % sizeof(uint64_t) == 0;
	}
	return false;
}

static bool holds(const struct go_variables *variables, uint64_t address)
{
	for (size_t i = 0; i < variables->count; i++) {
		if (variables->items[i] == address)
			return true;
	}
	return false;
}

/* Go's assembler puts the adrp just before the add, load or store that completes an address. */
static uint64_t arm64_operand(const struct instruction *before, uint32_t bits)
{
	uint32_t adrp = before->arm64_bits;
	bool is_add = (bits & 0xffc00000) == 0x91000000;
	bool moves_word = (bits & 0xff800000) == 0xf9000000;

	if ((adrp & 0x9f000000) != 0x90000000 ||
	    arm64_field(adrp, 0, 5) != arm64_field(bits, 5, 5) || (!is_add && !moves_word))
		return 0;

	int64_t pages = arm64_signed_field(adrp, 5, 19) * 4 + arm64_field(adrp, 29, 2);
	return ((before->elf_vaddr >> 12) + (uint64_t)pages) * 4096 +
	       arm64_field(bits, 10, 12) * (is_add ? 1 : sizeof(uint64_t));
}

/* The fixed address that the instruction uses, or 0. */
static uint64_t operand_of(const struct instruction *before, const struct instruction *one)
{
	if (one->is_arm64)
		return arm64_operand(before, one->arm64_bits);
	return one->x86.is_ip_relative ? one->next_vaddr + (uint64_t)(int64_t)one->x86.displacement
				       : 0;
}

/* Returns where the function starts, or 0 if there is none. */
static uint64_t add_variables_of(struct go_program *program, const char *function,
				 struct go_variables *variables)
{
	const struct elf_image *elf = &program->elf;
	bool is_arm64 = elf->header.e_machine == EM_AARCH64;
	struct instruction before = { 0 }, one;
	uint64_t start_vaddr, size;

	if (!go_table_find(program->table, function, &start_vaddr, &size))
		return 0;

	struct cursor code = elf_image_read(elf, elf_image_range_from(elf, start_vaddr), 0,
					    MIN(size, MAX_FUNCTION_BYTES));
	for (uint64_t elf_vaddr = start_vaddr; instruction_decode(code, elf_vaddr, is_arm64, &one);
	     elf_vaddr = one.next_vaddr) {
		uint64_t operand = operand_of(&before, &one);

		if (is_variable(elf, operand) && variables->count < GO_MAX_VARIABLES &&
		    !holds(variables, program->bias + operand))
			variables->items[variables->count++] = program->bias + operand;
		cursor_skip(&code, one.next_vaddr - elf_vaddr);
		before = one;
	}
	return start_vaddr;
}

/* It is all that nextSample() reads. Where that is inlined, it is all that its callers share. */
static uint64_t find_rate(struct go_program *program)
{
	struct go_variables some = { 0 }, others = { 0 };
	uint64_t address = 0;

	if (add_variables_of(program, "runtime.nextSample", &some))
		return some.count == 1 ? some.items[0] : 0;
	add_variables_of(program, "runtime.profilealloc", &some);
	add_variables_of(program, "runtime.allocmcache", &others);
	for (size_t i = 0; i < some.count; i++) {
		if (holds(&others, some.items[i]) && address)
			return 0;
		if (holds(&others, some.items[i]))
			address = some.items[i];
	}
	return address;
}

int go_program_open(struct foreign_file *file, uint64_t address, uint64_t file_offset,
		    struct go_program **out)
{
	AUTO(go_program_free) struct go_program *program = NULL;
	int rc = open_table(file, &program);

	if (rc < 0)
		return rc;

	const struct elf_image *elf = &program->elf;
	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && !program->bias)
			program->bias =
				address - file_offset + segment->p_offset - segment->p_vaddr;
	}
	program->profiler.rate_address = find_rate(program);
	program->landmark_vaddr =
		add_variables_of(program, "runtime.stkbucket", &program->profiler.heads);

	struct cursor landmark = elf_image_read(
		elf, elf_image_range_from(elf, program->landmark_vaddr), 0, COMPARED_BYTES);
	if (!program->profiler.rate_address || !program->profiler.heads.count || landmark.failed)
		return -ENOTSUP;
	memcpy(program->landmark, landmark.pos, COMPARED_BYTES);
	*out = TAKE(program);
	return 0;
}

const struct go_profiler *go_program_profiler(const struct go_program *program)
{
	return &program->profiler;
}

bool go_program_is_in(const struct go_program *program, struct remote_memory *memory)
{
	struct remote_span span = { program->bias + program->landmark_vaddr, COMPARED_BYTES };
	uint8_t bytes[COMPARED_BYTES];

	return memory->read(memory, &span, 1, bytes) == 0 &&
	       memcmp(bytes, program->landmark, COMPARED_BYTES) == 0;
}

size_t go_program_drop_inlined(struct go_program *program, uint64_t *return_addresses, size_t count)
{
	uint64_t last_start_vaddr = 0;
	size_t kept = 0, last_depth = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t elf_vaddr = return_addresses[i] - program->bias - 1;
		struct source_frame frames[SOURCE_MAX_FRAMES];
		struct binary_function function = { 0 };
		size_t depth = go_table_source_at(program->table, elf_vaddr, frames);

		go_table_function_at(program->table, elf_vaddr, &function);
		if (function.start_vaddr != last_start_vaddr || depth >= last_depth)
			return_addresses[kept++] = return_addresses[i];
		last_start_vaddr = function.start_vaddr;
		last_depth = depth;
	}
	return kept;
}

bool go_program_is_outermost(struct go_program *program, uint64_t return_address)
{
	struct binary_function function;

	return go_table_function_at(program->table, return_address - program->bias - 1,
				    &function) &&
	       (strcmp(function.name, "runtime.goexit") == 0 ||
		strcmp(function.name, "runtime.main") == 0);
}
