/* arm64: its registers, and the pieces of code that the unwinder has to recognise. */
#include "unwind/architecture.h"

#include "unwind/arm64/code.h"
#include "unwind/arm64/go.h"
#include "unwind/arm64/trace.h"

#define STEP ARM64_INSTRUCTION_BYTES
#define MAX_STUB_INSTRUCTIONS 8
#define MAX_STRAIGHT_BYTES 128
#define MAX_SEARCHED_BYTES (2 * KIB)
/* How far the child's code lies from the system call in clone(), and its call from its start. */
#define CLONE_WINDOW_BYTES 64
#define CLONE_CHILD_BYTES 16
/* From sp at the trampoline to x0, past siginfo and the start of ucontext. */
#define SIGNAL_REGISTERS_OFFSET 312
#define PLT_PUSHED_BYTES 16

#define SVC 0xd4000001
#define CMP_X0_0 0xf100001f
#define MOV_X8(number) (0xd2800008 | (number) << 5)
#define SYSCALL_RT_SIGRETURN 139
#define SYSCALL_CLONE 220
#define SYSCALL_CLONE3 435

static uint32_t bits_at(struct binary *binary, uint64_t elf_vaddr)
{
	return arm64_instruction_at(binary, elf_vaddr).bits;
}

/*
 * A signature fills the bits above an address, of which a kernel may use 36 to 52. The processor
 * knows how many, and one that cannot sign takes xpaclri for a nop.
 */
static uint64_t code_address_mask(void)
{
#if defined(__aarch64__)
	register uint64_t mask __asm__("x30") = (UINT64_C(1) << 55) - 1;

	__asm__("hint #7" : "+r"(mask)); /* xpaclri */
	return mask;
#else
	return (UINT64_C(1) << 48) - 1;
#endif
}

/* glibc's lazy resolver leaves out of its frame the two words that the PLT pushed, x16 and x30. */
static bool is_lazy_resolver(const struct cfi_row *row)
{
	const struct cfi_rule *lr = &row->registers[ARM64_LR];

	return row->cfa.kind == CFI_IS_REGISTER && row->cfa.base_register == ARM64_SP &&
	       !row->signal_frame && lr->kind == CFI_AT_OFFSET && lr->offset == 8;
}

static void correct_rules(struct code_site site, struct cfi_row *row)
{
	struct cfi_row next;

	/* The resolver's rules begin after its landing pad. */
	if (!site.is_return && site.elf_vaddr == row->function_vaddr &&
	    binary_cfi_at(site.binary, site.elf_vaddr + STEP, &next) == 0 &&
	    next.function_vaddr == row->function_vaddr && is_lazy_resolver(&next) &&
	    !next.cfa.offset)
		*row = next;
	if (!is_lazy_resolver(row))
		return;

	row->cfa.offset += PLT_PUSHED_BYTES;
	for (size_t i = 0; i < ARRAY_SIZE(row->registers); i++) {
		struct cfi_rule *rule = &row->registers[i];

		if (rule->kind != CFI_AT_OFFSET)
			continue;
		rule->offset -= PLT_PUSHED_BYTES;
		/* At its last jump, all has been popped. */
		if (!row->cfa.offset)
			*rule = (struct cfi_rule){ .kind = CFI_UNCHANGED };
	}
}

static enum call_kind call_before(const struct architecture *arch, const struct code_reader *code,
				  uint64_t address)
{
	struct arm64_instruction call =
		arm64_decode(code_reader_read(code, address - STEP, STEP), address - STEP);

	if (call.flow == ARM64_FLOW_CALL && code->holds(code->context, call.target_vaddr))
		return CALL_DIRECT;
	return call.flow == ARM64_FLOW_CALL_INDIRECT ? CALL_INDIRECT : CALL_NONE;
}

static bool calls_into(const struct architecture *arch, struct code_site site, uint64_t start_vaddr)
{
	struct arm64_instruction next = arm64_instruction_at(site.binary, site.elf_vaddr - STEP);
	uint64_t at = next.target_vaddr;

	if (next.flow != ARM64_FLOW_CALL)
		return false;
	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && at != start_vaddr; i++) {
		next = arm64_instruction_at(site.binary, at);
		if (next.flow != ARM64_FLOW_NEXT && next.flow != ARM64_FLOW_JUMP)
			return false;
		at = next.flow == ARM64_FLOW_JUMP ? next.target_vaddr : at + STEP;
	}
	return at == start_vaddr;
}

static bool calls_function(const struct architecture *arch, uint64_t start_vaddr,
			   struct code_site site, const char *name)
{
	if (site.elf_vaddr - start_vaddr > MAX_SEARCHED_BYTES)
		return false;
	for (uint64_t at = start_vaddr; at < site.elf_vaddr; at += STEP) {
		struct arm64_instruction call = arm64_instruction_at(site.binary, at);

		if (call.flow != ARM64_FLOW_CALL)
			continue;

		const char *callee = binary_function_at(site.binary, call.target_vaddr).name;
		if (callee && strcmp(callee, name) == 0)
			return true;
	}
	return false;
}

static bool runs_straight_to(const struct architecture *arch, uint64_t start_vaddr,
			     struct code_site site)
{
	uint64_t goal = code_site_instruction(site);

	if (goal - start_vaddr > MAX_STRAIGHT_BYTES)
		return false;
	for (uint64_t offset = 0; offset + STEP <= goal - start_vaddr; offset += STEP) {
		struct arm64_instruction next =
			arm64_instruction_at(site.binary, start_vaddr + offset);

		/* A function that follows the entry point is no part of it. */
		if (next.flow == ARM64_FLOW_CALL && next.target_vaddr > start_vaddr &&
		    next.target_vaddr <= goal)
			return false;
		if (next.flow != ARM64_FLOW_NEXT && next.flow != ARM64_FLOW_CALL &&
		    next.flow != ARM64_FLOW_CALL_INDIRECT)
			return false;
	}
	return true;
}

static bool sets_frame_pointer(uint64_t start_vaddr, struct code_site site)
{
	uint64_t size = MIN(site.elf_vaddr - start_vaddr, MAX_SEARCHED_BYTES);

	for (uint64_t offset = 0; offset < size; offset += STEP)
		if ((bits_at(site.binary, start_vaddr + offset) & 0xffc003ff) == 0x910003fd)
			return true; /* add x29, sp, #N */
	return false;
}

/* glibc and musl branch on the result, to a few instructions that call the thread's function. */
static enum clone_side side_of_clone_at(uint64_t syscall_vaddr, struct code_site site)
{
	uint64_t branch_vaddr = syscall_vaddr + STEP;

	if (bits_at(site.binary, branch_vaddr) == CMP_X0_0)
		branch_vaddr += STEP;

	struct arm64_instruction branch = arm64_instruction_at(site.binary, branch_vaddr);
	if (branch.flow != ARM64_FLOW_BRANCH)
		return CLONE_SIDE_NONE;

	for (uint64_t offset = 0; offset <= CLONE_CHILD_BYTES; offset += STEP) {
		enum arm64_flow flow =
			arm64_instruction_at(site.binary, branch.target_vaddr + offset).flow;

		if (flow == ARM64_FLOW_NEXT)
			continue;
		if (flow != ARM64_FLOW_CALL_INDIRECT)
			break;
		if (site.elf_vaddr <= branch_vaddr)
			return site.is_return ? CLONE_SIDE_NONE : CLONE_SIDE_EITHER;
		/* After the call come the two instructions that end the thread. */
		if (code_site_instruction(site) - branch.target_vaddr < offset + 3 * STEP)
			return CLONE_SIDE_CHILD;
		break;
	}
	return CLONE_SIDE_NONE;
}

static enum clone_side clone_side(const struct architecture *arch, struct code_site site)
{
	for (uint64_t back = STEP; back <= CLONE_WINDOW_BYTES; back += STEP) {
		uint64_t at = site.elf_vaddr - back;

		if (bits_at(site.binary, at) != SVC)
			continue;

		uint32_t before = bits_at(site.binary, at - STEP);
		if (before == MOV_X8(SYSCALL_CLONE) || before == MOV_X8(SYSCALL_CLONE3))
			return side_of_clone_at(at, site);
	}
	return CLONE_SIDE_NONE;
}

/* After a ret: mov x0, #0; bl _exit. */
static bool is_fiber_exit(struct code_site site)
{
	return bits_at(site.binary, site.elf_vaddr - STEP) == 0xd65f03c0 &&
	       bits_at(site.binary, site.elf_vaddr) == 0xd2800000 &&
	       bits_at(site.binary, site.elf_vaddr + STEP) >> 26 == 37;
}

static bool is_trampoline(struct binary *binary, uint64_t elf_vaddr)
{
	return bits_at(binary, elf_vaddr) == MOV_X8(SYSCALL_RT_SIGRETURN) &&
	       bits_at(binary, elf_vaddr + STEP) == SVC;
}

static bool is_in_trampoline(struct code_site site)
{
	if (is_trampoline(site.binary, site.elf_vaddr))
		return true;
	if (site.is_return)
		return false;
	if (is_trampoline(site.binary, site.elf_vaddr - STEP))
		return true;

	/* Within the system call pc is past the end, where another function may begin. */
	struct cfi_row row;
	return is_trampoline(site.binary, site.elf_vaddr - 2 * STEP) &&
	       !binary_function_at(site.binary, site.elf_vaddr).name &&
	       binary_cfi_at(site.binary, site.elf_vaddr, &row) < 0;
}

static bool sigreturn_rules(const struct architecture *arch, struct code_site site,
			    struct cfi_row *row)
{
	if (!is_in_trampoline(site))
		return false;

	*row = (struct cfi_row){ .cfa = { .kind = CFI_IS_REGISTER,
					  .base_register = ARM64_SP,
					  .offset = SIGNAL_REGISTERS_OFFSET },
				 .return_register = ARM64_PC,
				 .signal_frame = true };
	for (int number = 0; number <= ARM64_PC; number++)
		row->registers[number] =
			(struct cfi_rule){ .kind = CFI_AT_OFFSET, .offset = 8 * number };
	return true;
}

const struct architecture architecture_arm64 = {
	.abi = ABI_ARM64,
	.word_size = 8,
	.address_bits = 52,
	.sp = ARM64_SP,
	.fp = ARM64_FP,
	.pc = ARM64_PC,
	.link_register = ARM64_LR,
	.preserved = 0x7ff80000, /* x19 to x30 */
	.syscall_result = 0,
	.code_address_mask = code_address_mask,
	.sets_frame_pointer = sets_frame_pointer,
	.correct_rules = correct_rules,
	.call_before = call_before,
	.calls_into = calls_into,
	.calls_function = calls_function,
	.runs_straight_to = runs_straight_to,
	.clone_side = clone_side,
	.is_fiber_exit = is_fiber_exit,
	.sigreturn_rules = sigreturn_rules,
	.advance = arm64_advance,
	.infer_rule = arm64_infer_rule,
	.leave_go_frame = arm64_leave_go_frame,
	.go_sp_by_frame_pointer = arm64_go_sp_by_frame_pointer,
};
