/* x86-64 and i386: their registers, and the pieces of code that the unwinder has to recognise. */
#include "unwind/architecture.h"

#include "unwind/x86/go.h"
#include "unwind/x86/trace.h"

#define MIN_CALL_BYTES 2
#define MAX_CALL_BYTES 7 /* without prefixes */
#define DIRECT_CALL_BYTES 5
#define MAX_STUB_INSTRUCTIONS 8
#define MAX_STRAIGHT_BYTES 128
#define MAX_SEARCHED_BYTES (2 * KIB)
/* How far the child's first instruction and its call lie from the system call in clone(). */
#define CLONE_WINDOW_BYTES 24
#define CLONE_CHILD_BYTES 8

#define CODE(literal) (literal), sizeof(literal) - 1

/* The longest comes first, since the end of a direct call may look like an indirect one. */
static enum call_kind call_before(const struct architecture *arch, const struct code_reader *code,
				  uint64_t address)
{
	for (size_t length = MAX_CALL_BYTES; length >= MIN_CALL_BYTES; length--) {
		struct x86_instruction call;

		if (!x86_decode(code_reader_read(code, address - length, length),
				arch->word_size == 8, &call) ||
		    call.length != length)
			continue;
		if (call.flow == X86_FLOW_CALL_INDIRECT)
			return CALL_INDIRECT;
		if (call.flow == X86_FLOW_CALL &&
		    code->holds(code->context, address + (uint64_t)call.immediate))
			return CALL_DIRECT;
	}
	return CALL_NONE;
}

static bool calls_into(const struct architecture *arch, struct code_site site, uint64_t start_vaddr)
{
	struct x86_instruction instruction;

	if (!x86_decode_at(arch, site.binary, site.elf_vaddr - DIRECT_CALL_BYTES, &instruction) ||
	    instruction.flow != X86_FLOW_CALL || instruction.length != DIRECT_CALL_BYTES)
		return false;

	uint64_t at = site.elf_vaddr + (uint64_t)instruction.immediate;
	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && at != start_vaddr; i++) {
		if (!x86_decode_at(arch, site.binary, at, &instruction))
			return false;
		at += instruction.length;
		if (instruction.flow == X86_FLOW_JUMP)
			at += (uint64_t)instruction.immediate;
		else if (instruction.flow != X86_FLOW_NEXT)
			return false;
	}
	return at == start_vaddr;
}

static bool calls_function(const struct architecture *arch, uint64_t start_vaddr,
			   struct code_site site, const char *name)
{
	struct x86_instruction instruction;
	uint64_t at = start_vaddr;

	if (site.elf_vaddr - start_vaddr > MAX_SEARCHED_BYTES)
		return false;
	while (at < site.elf_vaddr && x86_decode_at(arch, site.binary, at, &instruction)) {
		at += instruction.length;
		if (instruction.flow != X86_FLOW_CALL)
			continue;

		uint64_t target = at + (uint64_t)instruction.immediate;
		const char *callee = binary_function_at(site.binary, target).name;
		if (callee && strcmp(callee, name) == 0)
			return true;
	}
	return false;
}

static bool runs_straight_to(const struct architecture *arch, uint64_t start_vaddr,
			     struct code_site site)
{
	uint64_t goal = code_site_instruction(site);
	struct x86_instruction instruction;
	uint64_t at = start_vaddr;

	if (goal - start_vaddr > MAX_STRAIGHT_BYTES)
		return false;
	while (x86_decode_at(arch, site.binary, at, &instruction)) {
		at += instruction.length;
		if (at > goal)
			return true;

		/* musl's entry point calls the function that follows it. */
		uint64_t target = at + (uint64_t)instruction.immediate;
		if (instruction.flow == X86_FLOW_CALL && target > at && target <= goal)
			break;
		if (instruction.flow != X86_FLOW_NEXT && instruction.flow != X86_FLOW_CALL &&
		    instruction.flow != X86_FLOW_CALL_INDIRECT)
			break;
	}
	return false;
}

static bool starts_with(struct cursor code, const char *bytes, size_t len)
{
	return code.left >= len && memcmp(code.pos, bytes, len) == 0;
}

/* A system call, and then a test of its result. */
static bool starts_with_tested_syscall(struct cursor code)
{
	return starts_with(code, CODE("\x0f\x05\x48\x85\xc0")) ||
	       starts_with(code, CODE("\x0f\x05\x85\xc0")) ||
	       starts_with(code, CODE("\xcd\x80\x85\xc0"));
}

/* Perhaps endbr64; xor %rdi, %rdi; call _exit; hlt. */
static bool is_fiber_exit(struct code_site site)
{
	struct cursor code = binary_code_from(site.binary, site.elf_vaddr, 13);

	if (code.left == 13 && memcmp(code.pos, CODE("\xf3\x0f\x1e\xfa")) == 0)
		cursor_skip(&code, 4);
	return code.left >= 9 && memcmp(code.pos, CODE("\x48\x31\xff\xe8")) == 0 &&
	       code.pos[8] == 0xf4;
}

/* In glibc and in musl the child's first act is to clear its frame pointer. */
static enum clone_side clone_side(const struct architecture *arch, struct code_site site)
{
	for (uint64_t back = 2; back <= CLONE_WINDOW_BYTES; back++) {
		uint64_t syscall_vaddr = site.elf_vaddr - back;
		struct cursor code =
			binary_code_from(site.binary, syscall_vaddr, CLONE_WINDOW_BYTES);

		if (!starts_with_tested_syscall(code))
			continue;

		const uint8_t *child = memmem(code.pos, code.left, CODE("\x31\xed"));
		if (!child)
			continue;

		uint64_t child_vaddr = syscall_vaddr + (uint64_t)(child - code.pos);
		if (site.elf_vaddr < child_vaddr)
			return site.is_return ? CLONE_SIDE_NONE : CLONE_SIDE_EITHER;
		if (site.elf_vaddr - child_vaddr <= CLONE_CHILD_BYTES)
			return CLONE_SIDE_CHILD;
	}
	return CLONE_SIDE_NONE;
}

struct trampoline {
	enum abi abi;
	int32_t context_offset; /* of struct sigcontext, from sp */
	const char *code; /* it ends in a system call of two bytes */
	size_t size;
};

static const struct trampoline trampolines[] = {
	{ ABI_X86_64, 40, CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05") },
	{ ABI_X86_64, 40, CODE("\xb8\x0f\0\0\0\x0f\x05") },
	{ ABI_I386, 160, CODE("\xb8\xad\0\0\0\xcd\x80") },
	{ ABI_I386, 4, CODE("\x58\xb8\x77\0\0\0\xcd\x80") },
	{ ABI_I386, 0, CODE("\xb8\x77\0\0\0\xcd\x80") },
};

/* For each register, its index in struct sigcontext. */
static const uint8_t context_slots[][17] = {
	[ABI_X86_64] = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 },
	[ABI_I386] = { 11, 10, 9, 8, 7, 6, 5, 4, 14 },
};

static const struct trampoline *find_trampoline(const struct architecture *arch,
						struct code_site site)
{
	for (size_t i = 0; i < ARRAY_SIZE(trampolines); i++) {
		const struct trampoline *trampoline = &trampolines[i];
		size_t size = trampoline->size;
		/* A sample may also find it at its system call, or inside that. */
		const size_t positions[] = { 0, size - 2, size };
		bool pops = trampoline->code[0] == '\x58';
		size_t count = site.is_return || pops ? 1 : ARRAY_SIZE(positions);

		for (size_t j = 0; trampoline->abi == arch->abi && j < count; j++) {
			uint64_t start_vaddr = site.elf_vaddr - positions[j];

			if (starts_with(binary_code_from(site.binary, start_vaddr, size),
					trampoline->code, size))
				return trampoline;
		}
	}
	return NULL;
}

static bool sigreturn_rules(const struct architecture *arch, struct code_site site,
			    struct cfi_row *row)
{
	const struct trampoline *trampoline = find_trampoline(arch, site);

	if (!trampoline)
		return false;

	*row = (struct cfi_row){ .cfa = { .kind = CFI_IS_REGISTER,
					  .base_register = arch->sp,
					  .offset = trampoline->context_offset },
				 .return_register = arch->pc,
				 .signal_frame = true };
	for (size_t i = 0; i <= arch->pc; i++) {
		row->registers[i].kind = CFI_AT_OFFSET;
		row->registers[i].offset = context_slots[arch->abi][i] * arch->word_size;
	}
	return true;
}

const struct architecture architecture_x86_64 = {
	.abi = ABI_X86_64,
	.word_size = 8,
	.address_bits = 47,
	.sp = 7,
	.fp = 6,
	.pc = 16,
	.preserved = 0xf048, /* rbx, rbp, and r12 to r15 */
	.syscall_result = 0,
	.call_before = call_before,
	.calls_into = calls_into,
	.calls_function = calls_function,
	.runs_straight_to = runs_straight_to,
	.clone_side = clone_side,
	.is_fiber_exit = is_fiber_exit,
	.sigreturn_rules = sigreturn_rules,
	.advance = x86_advance,
	.infer_rule = x86_infer_rule,
	.leave_go_frame = x86_leave_go_frame,
	.go_sp_by_frame_pointer = x86_go_sp_by_frame_pointer,
};

const struct architecture architecture_i386 = {
	.abi = ABI_I386,
	.word_size = 4,
	.address_bits = 32,
	.sp = 4,
	.fp = 5,
	.pc = 8,
	.preserved = 0xe8, /* ebx, ebp, esi and edi */
	.syscall_result = 0,
	.call_before = call_before,
	.calls_into = calls_into,
	.calls_function = calls_function,
	.runs_straight_to = runs_straight_to,
	.clone_side = clone_side,
	.is_fiber_exit = is_fiber_exit,
	.sigreturn_rules = sigreturn_rules,
	.advance = x86_advance,
	.infer_rule = x86_infer_rule,
	.leave_go_frame = x86_leave_go_frame,
	.go_sp_by_frame_pointer = x86_go_sp_by_frame_pointer,
};
