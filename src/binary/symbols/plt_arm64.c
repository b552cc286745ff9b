/*
 * The PLT stubs of bfd, gold, lld and mold on arm64. They are 16 or 24 bytes long, and nothing in
 * the file says which, so a stub is found by its code:
 *
 *	[bti c] adrp x16, page; ldr x17, [x16, offset]; [add x16...] [autia1716] br x17 [nop]...
 */
#include "binary/symbols/plt_machine.h"

#define INSTRUCTION_BYTES 4
#define LONGEST_STUB_BYTES 24
#define ADRP_PAGE_BYTES 4096

struct pattern {
	uint32_t bits, mask;
};

static const struct pattern bti_c = { 0xd503245f, UINT32_MAX };
static const struct pattern adrp_x16 = { 0x90000010, 0x9f00001f };
static const struct pattern ldr_x17_from_x16 = { 0xf9400211, 0xffc003ff };
static const struct pattern add_to_x16 = { 0x91000210, 0xffc003ff };
static const struct pattern autia1716 = { 0xd503219f, UINT32_MAX };
static const struct pattern br_x17 = { 0xd61f0220, UINT32_MAX };
static const struct pattern nop = { 0xd503201f, UINT32_MAX };

/* Takes the next instruction if it fits. Otherwise returns 0, which fits no pattern. */
static uint32_t accept(struct cursor *code, struct pattern pattern)
{
	struct cursor rest = *code;
	uint32_t instruction = cursor_u32(&rest);

	if ((instruction & pattern.mask) != pattern.bits)
		return 0;
	*code = rest;
	return instruction;
}

static uint64_t page_of(uint32_t adrp, uint64_t adrp_vaddr)
{
	const uint64_t sign = 1 << 20;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	return (adrp_vaddr / ADRP_PAGE_BYTES + (pages ^ sign) - sign) * ADRP_PAGE_BYTES;
}

/* The size of the stub at stub->start_vaddr, or 0 if there is none. */
static size_t decode_stub(const struct elf_image *elf, struct plt_stub *stub)
{
	struct file_range range = elf_image_range_from(elf, stub->start_vaddr);
	size_t size = MIN(range.size, LONGEST_STUB_BYTES);
	struct cursor code = elf_image_read(elf, range, 0, size);
	uint64_t adrp_vaddr = stub->start_vaddr + (accept(&code, bti_c) ? INSTRUCTION_BYTES : 0);
	uint32_t adrp = accept(&code, adrp_x16);
	uint32_t load = accept(&code, ldr_x17_from_x16);

	accept(&code, add_to_x16);
	accept(&code, autia1716);
	if (!adrp || !load || !accept(&code, br_x17))
		return 0;
	while (accept(&code, nop))
		;
	stub->slot_vaddr = page_of(adrp, adrp_vaddr) + (load >> 10 & 0xfff) * sizeof(uint64_t);
	return size - code.left;
}

static bool find_stub(const struct elf_image *elf, uint64_t table_vaddr, uint64_t elf_vaddr,
		      struct plt_stub *stub)
{
	uint64_t last_vaddr = elf_vaddr - elf_vaddr % INSTRUCTION_BYTES;

	/* The earliest start comes first, since a stub without its bti is a stub as well. */
	for (uint64_t back = LONGEST_STUB_BYTES; back;) {
		back -= INSTRUCTION_BYTES;
		stub->start_vaddr = last_vaddr - back;
		if (back <= elf_vaddr - table_vaddr && decode_stub(elf, stub) > back)
			return true;
	}
	return false;
}

const struct plt_machine plt_arm64 = { EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
				       R_AARCH64_IRELATIVE, find_stub };
