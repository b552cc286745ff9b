#include "unwind/arm64/code.h"

static const struct {
	uint32_t mask, bits;
	enum arm64_flow flow;
	uint8_t distance_lowest, distance_width;
} transfers[] = {
	{ 0xfc000000, 0x94000000, ARM64_FLOW_CALL, 0, 26 }, /* bl */
	{ 0xfc000000, 0x14000000, ARM64_FLOW_JUMP, 0, 26 }, /* b */
	{ 0xff000000, 0x54000000, ARM64_FLOW_BRANCH, 5, 19 }, /* b.cond */
	{ 0x7e000000, 0x34000000, ARM64_FLOW_BRANCH, 5, 19 }, /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, ARM64_FLOW_BRANCH, 5, 14 }, /* tbz, tbnz */
	{ 0xfffffc1f, 0xd63f0000, ARM64_FLOW_CALL_INDIRECT, 0, 0 }, /* blr */
	{ 0xfefff800, 0xd63f0800, ARM64_FLOW_CALL_INDIRECT, 0, 0 }, /* blraa, blrab, blraaz, ... */
	{ 0xfffffc1f, 0xd61f0000, ARM64_FLOW_JUMP_INDIRECT, 0, 0 }, /* br */
	{ 0xfefff800, 0xd61f0800, ARM64_FLOW_JUMP_INDIRECT, 0, 0 }, /* braa, brab, braaz, ... */
	{ 0xfffffc1f, 0xd65f0000, ARM64_FLOW_RETURN, 0, 0 }, /* ret */
	{ 0xfffffbff, 0xd65f0bff, ARM64_FLOW_RETURN, 0, 0 }, /* retaa, retab */
	{ 0xffe0001f, 0xd4200000, ARM64_FLOW_TRAP, 0, 0 }, /* brk */
	{ 0xffff0000, 0x00000000, ARM64_FLOW_TRAP, 0, 0 }, /* udf */
};

struct arm64_instruction arm64_decode(struct cursor code, uint64_t elf_vaddr)
{
	if (elf_vaddr % ARM64_INSTRUCTION_BYTES)
		return (struct arm64_instruction){ .flow = ARM64_FLOW_TRAP };

	uint32_t bits = cursor_u32(&code);
	struct arm64_instruction instruction = { .bits = bits };

	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++) {
		if ((bits & transfers[i].mask) != transfers[i].bits)
			continue;
		instruction.flow = transfers[i].flow;
		instruction.target_register = arm64_field(bits, 5, 5);
		if (transfers[i].distance_width) {
			int64_t distance = arm64_signed_field(bits, transfers[i].distance_lowest,
							      transfers[i].distance_width);

			instruction.target_vaddr =
				elf_vaddr + (uint64_t)distance * ARM64_INSTRUCTION_BYTES;
		}
		break;
	}
	if (instruction.flow == ARM64_FLOW_RETURN && instruction.target_register == ARM64_SP)
		instruction.target_register = ARM64_LR;
	return instruction;
}

struct arm64_instruction arm64_instruction_at(struct binary *binary, uint64_t elf_vaddr)
{
	return arm64_decode(binary_code_from(binary, elf_vaddr, ARM64_INSTRUCTION_BYTES),
			    elf_vaddr);
}
