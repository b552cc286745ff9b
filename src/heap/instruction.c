#include "heap/instruction.h"

#include "unwind/arm64/effects.h"
#include "unwind/x86/effects.h"
#include "unwind/x86/writes.h"

#define ALL_ARGUMENTS 6
#define X86_LOCK 0xf0
#define X86_PRESERVED 0xf038 /* rbx, rsp, rbp, r12 to r15 */
#define X86_DWARF_SP 7
#define X86_DWARF_BP 6
#define ARM64_NOP 0xd503201f
#define ARM64_IP0 16
#define ARM64_IP1 17

static unsigned int x86_opcode(const struct x86_instruction *x86)
{
	return x86->map << 8 | x86->opcode;
}

static bool x86_has_prefix(struct cursor code, const char *wanted)
{
	for (;;) {
		uint8_t byte = cursor_u8(&code);

		if (byte && strchr(wanted, byte))
			return true;
		if (!byte || (byte >> 4 != 4 && !strchr("\x64\x65\x66\x67\xf2\xf3", byte)))
			return false;
	}
}

static enum breakpoint x86_breakpoint(struct cursor code, const struct x86_instruction *x86)
{
	/* The kernel takes the opcode after a VEX prefix for a plain one: vzeroupper for `ja`. */
	if (x86->vex_register != X86_NO_REGISTER || x86->flow == X86_FLOW_TRAP)
		return BREAKPOINT_REFUSED;
	/* Segments other than fs and gs, which also spell notrack and hints for branches; lock. */
	if (x86_has_prefix(code, "\x26\x2e\x36\x3e\xf0"))
		return BREAKPOINT_REFUSED;
	if (x86->flow != X86_FLOW_NEXT && x86_has_prefix(code, "\x66"))
		return BREAKPOINT_REFUSED;

	switch (x86_opcode(x86)) {
	case 0x50 ... 0x57: /* push */
		return x86->length == 1 + (x86->reg >= 8) ? BREAKPOINT_EMULATED
							  : BREAKPOINT_STEPPED;
	case 0x90: /* With 66 it was refused until 6.1, and with REX it may be an exchange. */
		return x86->length == 1 ? BREAKPOINT_EMULATED : BREAKPOINT_REFUSED;
	case 0x70 ... 0x7f:
	case 0x180 ... 0x18f:
	case 0xe8 ... 0xe9:
	case 0xeb:
		return BREAKPOINT_EMULATED;
	case 0x6c ... 0x6f: /* ports, segment registers, interrupts, system calls */
	case 0xe4 ... 0xe7:
	case 0xec ... 0xef:
	case 0x8e:
	case 0xcd:
	case 0xfa ... 0xfb:
	case 0x100 ... 0x109:
		return BREAKPOINT_REFUSED;
	default:
		return BREAKPOINT_STEPPED;
	}
}

static bool x86_is_endbr(const struct x86_instruction *x86)
{
	return x86_opcode(x86) == 0x11e && x86->prefix == 0xf3 && x86->extension == 7;
}

/* Those of which x86_written_registers() tells the whole story. */
static bool x86_is_plain(const struct x86_instruction *x86)
{
	switch (x86_opcode(x86)) {
	case 0x00 ... 0x3d: /* arithmetic, tests, moves and shifts */
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x80 ... 0x8b:
	case 0x8d:
	case 0x90:
	case 0xa8 ... 0xa9:
	case 0xb0 ... 0xc1:
	case 0xd0 ... 0xd3:
	case 0xf6 ... 0xf7:
	case 0x11f:
	case 0x140 ... 0x14f:
	case 0x1af:
	case 0x1b6 ... 0x1b7:
		return x86->vex_register == X86_NO_REGISTER;
	case 0xc6 ... 0xc7: /* mov, unless it is xbegin */
		return x86->extension == 0;
	default:
		return x86_is_endbr(x86);
	}
}

static uint8_t x86_kept_arguments(const struct x86_instruction *x86)
{
	static const uint8_t arguments[ALL_ARGUMENTS] = { 7, 6, 2, 1, 8, 9 };
	unsigned int written = x86_written_registers(x86);
	uint8_t count = 0;

	if (!x86_is_plain(x86) || (written & X86_PRESERVED))
		return 0;
	while (count < ALL_ARGUMENTS && !(written >> arguments[count] & 1))
		count++;
	return count;
}

static bool decode_x86(struct cursor code, struct instruction *out)
{
	static const enum flow flows[] = {
		[X86_FLOW_NEXT] = FLOW_NEXT,	      [X86_FLOW_CALL] = FLOW_CALL,
		[X86_FLOW_CALL_INDIRECT] = FLOW_CALL, [X86_FLOW_BRANCH] = FLOW_BRANCH,
		[X86_FLOW_JUMP] = FLOW_JUMP,	      [X86_FLOW_JUMP_INDIRECT] = FLOW_JUMP,
		[X86_FLOW_RETURN] = FLOW_RETURN,      [X86_FLOW_TRAP] = FLOW_TRAP,
	};
	const struct x86_instruction *x86 = &out->x86;

	if (!code.pos || !x86_decode(code, true, &out->x86))
		return false;
	code.left = x86->length;
	out->next_vaddr = out->elf_vaddr + x86->length;
	out->flow = flows[x86->flow];
	out->breakpoint = x86_breakpoint(code, x86);
	out->kept_arguments = x86_kept_arguments(x86);
	out->is_locked = code.pos[0] == X86_LOCK;
	if (x86->flow == X86_FLOW_CALL || x86->flow == X86_FLOW_BRANCH ||
	    x86->flow == X86_FLOW_JUMP)
		out->target_vaddr = out->next_vaddr + (uint64_t)x86->immediate;
	else if (out->flow != FLOW_NEXT && x86_opcode(x86) == 0xff && x86->is_ip_relative)
		out->slot_vaddr = out->next_vaddr + (uint64_t)(int64_t)x86->displacement;

	/* Zeros are padding or data, and an odd number would put all that follows out of step. */
	return x86->length < 2 || code.pos[0] || code.pos[1];
}

static bool arm64_is_bti(uint32_t bits)
{
	return (bits & 0xffffff3f) == 0xd503241f;
}

static enum breakpoint arm64_breakpoint(const struct arm64_instruction *arm64)
{
	uint32_t bits = arm64->bits;

	if (arm64->flow == ARM64_FLOW_TRAP)
		return BREAKPOINT_REFUSED;
	/* retaa, braa and the others that authenticate; bc.cond */
	if ((bits & 0xfe000800) == 0xd6000800 || (bits & 0xff000010) == 0x54000010)
		return BREAKPOINT_REFUSED;
	if (arm64->flow != ARM64_FLOW_NEXT || (bits & 0x1f000000) == 0x10000000) /* adr, adrp */
		return BREAKPOINT_EMULATED;
	/* Of the system instructions only these: paciasp, pacibsp, and mrs of tpidr_el0. */
	if (bits == ARM64_NOP || arm64_is_bti(bits) || (bits & 0xffffffbf) == 0xd503233f ||
	    (bits & 0xffffffe0) == 0xd53bd040)
		return BREAKPOINT_STEPPED;
	/* The other system instructions; loads of literals; exclusive accesses */
	if ((bits & 0x1c000000) == 0x14000000 || (bits & 0x3b000000) == 0x18000000 ||
	    (bits & 0x3f800000) == 0x08000000)
		return BREAKPOINT_REFUSED;
	return BREAKPOINT_STEPPED;
}

static bool decode_arm64(struct cursor code, struct instruction *out)
{
	static const enum flow flows[] = {
		[ARM64_FLOW_NEXT] = FLOW_NEXT,		[ARM64_FLOW_CALL] = FLOW_CALL,
		[ARM64_FLOW_CALL_INDIRECT] = FLOW_CALL, [ARM64_FLOW_BRANCH] = FLOW_BRANCH,
		[ARM64_FLOW_JUMP] = FLOW_JUMP,		[ARM64_FLOW_JUMP_INDIRECT] = FLOW_JUMP,
		[ARM64_FLOW_RETURN] = FLOW_RETURN,	[ARM64_FLOW_TRAP] = FLOW_TRAP,
	};
	struct arm64_instruction arm64 = arm64_decode(code, out->elf_vaddr);

	out->arm64_bits = arm64.bits;
	out->next_vaddr = out->elf_vaddr + ARM64_INSTRUCTION_BYTES;
	out->flow = flows[arm64.flow];
	out->breakpoint = arm64_breakpoint(&arm64);
	out->target_vaddr = arm64.target_vaddr;
	/* Not paciasp, so that at an entry site the return address is never signed yet. */
	if (arm64.bits == ARM64_NOP || arm64_is_bti(arm64.bits))
		out->kept_arguments = ALL_ARGUMENTS;
	return code.left >= ARM64_INSTRUCTION_BYTES &&
	       out->elf_vaddr % ARM64_INSTRUCTION_BYTES == 0;
}

bool instruction_decode(struct cursor code, uint64_t elf_vaddr, bool is_arm64,
			struct instruction *out)
{
	*out = (struct instruction){ .elf_vaddr = elf_vaddr, .is_arm64 = is_arm64 };
	return is_arm64 ? decode_arm64(code, out) : decode_x86(code, out);
}

/* [endbr64;] [mov $index, %r11d;] jmp *slot(%rip) */
static uint64_t x86_stub_slot(struct cursor code, uint64_t elf_vaddr)
{
	struct instruction one;

	while (instruction_decode(code, elf_vaddr, false, &one)) {
		if (one.flow == FLOW_JUMP)
			return one.slot_vaddr;
		if (!x86_is_endbr(&one.x86) && !(x86_opcode(&one.x86) == 0xbb && one.x86.reg == 11))
			break;
		cursor_skip(&code, one.x86.length);
		elf_vaddr = one.next_vaddr;
	}
	return 0;
}

/* [bti c;] adrp x16, slot; ldr x17, [x16, slot]. Only linkers use these two registers so. */
static uint64_t arm64_stub_slot(struct cursor code, uint64_t elf_vaddr)
{
	uint32_t adrp = cursor_u32(&code);

	if (arm64_is_bti(adrp)) {
		adrp = cursor_u32(&code);
		elf_vaddr += ARM64_INSTRUCTION_BYTES;
	}

	uint32_t load = cursor_u32(&code);
	if ((adrp & 0x9f00001f) != (0x90000000 | ARM64_IP0) ||
	    (load & 0xffc003ff) != (0xf9400000 | ARM64_IP0 << 5 | ARM64_IP1))
		return 0;

	int64_t pages = arm64_signed_field(adrp, 5, 19) * 4 + arm64_field(adrp, 29, 2);
	return ((elf_vaddr >> 12) + (uint64_t)pages) * 4096 + arm64_field(load, 10, 12) * 8UL;
}

uint64_t instruction_stub_slot(struct cursor code, uint64_t elf_vaddr, bool is_arm64)
{
	return is_arm64 ? arm64_stub_slot(code, elf_vaddr) : x86_stub_slot(code, elf_vaddr);
}

bool instruction_starts_memset(struct cursor code, bool is_arm64)
{
	uint32_t bits = cursor_u32(&code);

	if (bits == ARM64_NOP || arm64_is_bti(bits))
		bits = cursor_u32(&code);
	return is_arm64 && bits == 0x4e010c20; /* dup v0.16b, w1 */
}

bool instruction_is_switch(const struct instruction *before, const struct instruction *jump)
{
	if (jump->flow != FLOW_JUMP || jump->target_vaddr || jump->slot_vaddr)
		return false;
	/* A table holds addresses, or else distances, which are added last. */
	if (jump->is_arm64)
		return before->arm64_bits >> 24 == 0x8b;
	return jump->x86.has_index || x86_opcode(&before->x86) == 0x01;
}

void instruction_init_values(struct trace_values *values, bool is_arm64)
{
	trace_values_init(values, is_arm64 ? ARM64_SP : X86_DWARF_SP,
			  is_arm64 ? ARM64_FP : X86_DWARF_BP);
}

void instruction_apply(const struct instruction *instruction, struct trace_values *values)
{
	if (instruction->is_arm64)
		arm64_apply(values, instruction->arm64_bits);
	else
		x86_apply(values, &instruction->x86, sizeof(uint64_t));
	trace_values_settle(values);
}
