#include "unwind/x86/go.h"

#include "unwind/go/rule.h"

#define R12 12

/* On x86-64 a frame begins with the caller's frame pointer. On i386 Go keeps none. */
uint64_t x86_go_sp_by_frame_pointer(const struct architecture *arch, int32_t sp_delta,
				    const struct registers *registers)
{
	uint64_t fp;

	if (arch->word_size != 8 || sp_delta <= 0 || !registers_get(registers, arch->fp, &fp))
		return 0;
	return fp + 8 - (uint64_t)sp_delta;
}

bool x86_leave_go_frame(const struct architecture *arch, struct go_rule rule, bool is_return,
			struct stack_memory *stack, struct registers *registers)
{
	int32_t sp_delta = rule.sp_delta;
	uint64_t sp = registers->values[arch->sp];
	uint64_t return_slot = sp + (uint64_t)sp_delta;
	uint64_t pc, fp;

	/* Around vfork, which shares the stack, the return address is popped into a register. */
	if (sp_delta == -8 && arch->word_size == 8 && !is_return) {
		if (!registers_get(registers, R12, &pc))
			return false;
	} else if (sp_delta < 0 || !stack_memory_read(stack, return_slot, arch->word_size, &pc)) {
		return false;
	}

	/* In a prologue or an epilogue, the register is still or again the caller's. */
	if (arch->word_size == 8 && sp_delta > 0 &&
	    (is_return || x86_go_sp_by_frame_pointer(arch, sp_delta, registers) == sp)) {
		if (stack_memory_read(stack, return_slot - 8, 8, &fp))
			registers_set(registers, arch->fp, fp);
		else
			registers_forget(registers, arch->fp);
	}
	registers->known &= UINT64_C(1) << arch->fp; /* Go preserves no other */
	registers_set(registers, arch->sp, return_slot + arch->word_size);
	registers_set(registers, arch->pc, pc);
	return true;
}
