#include "unwind/arm64/go.h"

#include "unwind/arm64/code.h"
#include "unwind/go/rule.h"

/* A function hands its own return address to morestack in this register. */
#define X3 3
/* Before it injects a call, a signal handler pushes the link register. */
#define INJECTED_BYTES 16

/* The return address lies at sp, and the caller's frame pointer just below. */
uint64_t arm64_go_sp_by_frame_pointer(const struct architecture *arch, int32_t sp_delta,
				      const struct registers *registers)
{
	uint64_t fp;

	return sp_delta > 0 && registers_get(registers, ARM64_FP, &fp) && fp ? fp + 8 : 0;
}

static void load(struct stack_memory *stack, uint64_t slot, struct registers *registers,
		 unsigned int number)
{
	uint64_t value;

	if (stack_memory_read(stack, slot, sizeof(value), &value))
		registers_set(registers, number, value);
	else
		registers_forget(registers, number);
}

bool arm64_leave_go_frame(const struct architecture *arch, struct go_rule rule, bool is_return,
			  struct stack_memory *stack, struct registers *registers)
{
	uint64_t sp = registers->values[ARM64_SP];
	uint64_t pc, x3;

	if (rule.sp_delta > 0)
		load(stack, sp, registers, ARM64_LR);
	if (rule.sp_delta < 0 || !registers_get(registers, ARM64_LR, &pc))
		return false;

	/* In a prologue or an epilogue, the register is still or again the caller's. */
	if (rule.sp_delta > 0 &&
	    (is_return || arm64_go_sp_by_frame_pointer(arch, rule.sp_delta, registers) == sp))
		load(stack, sp - 8, registers, ARM64_FP);

	bool has_x3 = registers_get(registers, X3, &x3);
	registers->known &= UINT64_C(1) << ARM64_FP | (is_return ? 0 : 1 << X3);
	sp += (uint64_t)rule.sp_delta;
	if (rule.role == GO_GROWS_STACK && has_x3)
		registers_set(registers, ARM64_LR, x3);
	if (rule.role == GO_INJECTED) {
		load(stack, sp, registers, ARM64_LR);
		sp += INJECTED_BYTES;
	}
	registers_set(registers, ARM64_SP, sp);
	registers_set(registers, ARM64_PC, pc);
	return true;
}
