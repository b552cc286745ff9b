/* The processor's registers, as the kernel keeps them. */
#pragma once

#include "bpf/common.h"

#if defined(__TARGET_ARCH_x86)

#define USER32_CS 0x23
#define CAN_UNWIND_32_BIT true

#define SYSCALL_FUTEX 202
#define SYSCALL_NUMBER(registers) ((registers)->orig_ax)
#define SYSCALL_ARGUMENT_1(registers) ((registers)->di)
#define SYSCALL_ARGUMENT_4(registers) ((registers)->r10)
#define SYSCALL_ARGUMENT_5(registers) ((registers)->r8)
#define CALL_ARGUMENT_1(registers) ((registers)->di)
#define CALL_ARGUMENT_2(registers) ((registers)->si)
#define CALL_ARGUMENT_3(registers) ((registers)->dx)
#define CALL_ARGUMENT_4(registers) ((registers)->cx)
#define CALL_RESULT(registers) ((registers)->ax)
#define LINK_REGISTER(registers) 0
#define LAST_SAVED_REGISTER(registers) ((registers)->r15)
#define X20_REGISTER(registers) 0
/* Go's r14 adds nothing: g is always in thread-local storage too. */
#define GO_G_REGISTER(registers) 0

/* By DWARF's number, which has to be a constant. */
#define NUMBERED_REGISTER(saved, number)                                                          \
	((const __u64 *[]){ &(saved)->ax, &(saved)->dx, &(saved)->cx, &(saved)->bx, &(saved)->si, \
			    &(saved)->di, &(saved)->fp, &(saved)->sp, &(saved)->r8, &(saved)->r9, \
			    &(saved)->r10, &(saved)->r11, &(saved)->r12, &(saved)->r13,           \
			    &(saved)->r14, &(saved)->r15, &(saved)->pc }[number])

static __always_inline bool is_32_bit(const struct user_registers *registers)
{
	return (__u16)registers->cs == USER32_CS;
}

/* One that comes in user mode does not switch stacks. registers is a kernel address. */
static __always_inline bool may_handle_interrupt_on_own_stack(struct user_registers *registers)
{
	__s64 system_call;

	bpf_probe_read_kernel(&system_call, sizeof(system_call), &SYSCALL_NUMBER(registers));
	return system_call < 0;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

#elif defined(__TARGET_ARCH_arm64)

#define PSR_MODE32_BIT 0x10
/* 32-bit Arm has unwind tables of another kind, and its compilers differ on frame records. */
#define CAN_UNWIND_32_BIT false

#define SYSCALL_FUTEX 98
#define SYSCALL_NUMBER(registers) ((registers)->x[8])
#define SYSCALL_ARGUMENT_1(registers) ((registers)->x[0])
#define SYSCALL_ARGUMENT_4(registers) ((registers)->x[3])
#define SYSCALL_ARGUMENT_5(registers) ((registers)->x[4])
#define CALL_ARGUMENT_1(registers) ((registers)->x[0])
#define CALL_ARGUMENT_2(registers) ((registers)->x[1])
#define CALL_ARGUMENT_3(registers) ((registers)->x[2])
#define CALL_ARGUMENT_4(registers) ((registers)->x[3])
#define CALL_RESULT(registers) ((registers)->x[0])
#define LINK_REGISTER(registers) ((registers)->lr)
#define LAST_SAVED_REGISTER(registers) ((registers)->x[28])
#define X20_REGISTER(registers) ((registers)->x[20])
#define GO_G_REGISTER(registers) ((registers)->x[28])
#define NUMBERED_REGISTER(saved, number) ((const __u64 *)(saved) + (number))

static __always_inline bool is_32_bit(const struct user_registers *registers)
{
	return registers->pstate & PSR_MODE32_BIT;
}

static __always_inline bool may_handle_interrupt_on_own_stack(struct user_registers *registers)
{
	return false;
}

/*
 * The kernel notes it when a thread is created or leaves the CPU. So just after an exec this is
 * still that of the old program, but then the main stack's top is known without it.
 */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}

#else
#error "hostprof runs on x86-64 and arm64"
#endif

struct bpf_perf_event_data {
	struct user_registers regs;
};
