/*
 * The PLT stubs of bfd, gold, lld and mold. Their order says nothing reliable about their
 * targets, so the jump itself is decoded. Each is of the form
 *
 *	[endbr] [mov $index, %r11d or %ecx] [bnd] jmp *slot
 */
#include "binary/symbols/plt_machine.h"

#define SHORT_STUB_BYTES 8
#define LONG_STUB_BYTES 16

static bool accept(struct cursor *code, const char *bytes)
{
	struct cursor rest = *code;
	struct cursor part = cursor_take(&rest, strlen(bytes));

	if (!part.pos || memcmp(part.pos, bytes, part.left) != 0)
		return false;
	*code = rest;
	return true;
}

static struct cursor read_code(const struct elf_image *elf, uint64_t elf_vaddr, size_t len)
{
	return elf_image_read(elf, elf_image_range_from(elf, elf_vaddr), 0, len);
}

/*
 * What %ebx holds in i386's position-independent stubs, or 0. Linkers differ, but the head of
 * .plt always uses it to reach the second word of the table at DT_PLTGOT.
 */
static uint32_t find_got_base(const struct elf_image *elf)
{
	const GElf_Shdr *plt = elf_image_section(elf, ".plt");
	uint32_t table_vaddr = (uint32_t)elf_image_dynamic(elf, DT_PLTGOT);

	if (!plt || !table_vaddr)
		return 0;

	struct cursor code = read_code(elf, plt->sh_addr, LONG_STUB_BYTES);
	accept(&code, "\xf3\x0f\x1e\xfb");
	/* push disp(%ebx), or push %ecx; lea disp(%ebx), %ecx */
	if (!accept(&code, "\xff\xb3") && !accept(&code, "\x51\x8d\x8b"))
		return 0;
	return table_vaddr + 4 - cursor_u32(&code);
}

static bool decode_stub(const struct elf_image *elf, size_t size, struct plt_stub *stub)
{
	struct cursor code = read_code(elf, stub->start_vaddr, size);
	bool is_i386 = elf->header.e_machine == EM_386;
	uint32_t got_base = 0;

	accept(&code, is_i386 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");
	if (accept(&code, is_i386 ? "\xb9" : "\x41\xbb"))
		cursor_skip(&code, 4);
	accept(&code, "\xf2");
	if (is_i386 && accept(&code, "\xff\xa3")) {
		got_base = find_got_base(elf);
		if (!got_base)
			return false;
	} else if (!accept(&code, "\xff\x25")) {
		return false;
	}

	uint32_t operand = cursor_u32(&code);
	uint64_t next_vaddr = stub->start_vaddr + size - code.left;
	stub->slot_vaddr = is_i386 ? got_base + operand : next_vaddr + (uint64_t)(int32_t)operand;
	if (code.failed)
		return false;

	/* Padding that ends at 8 bytes marks a short stub. */
	bool is_short =
		size - code.left < SHORT_STUB_BYTES &&
		(accept(&code, "\x66\x90") || accept(&code, "\xcc\xcc") || accept(&code, "\x90"));
	return is_short == (size == SHORT_STUB_BYTES);
}

static bool find_stub(const struct elf_image *elf, uint64_t table_vaddr, uint64_t elf_vaddr,
		      struct plt_stub *stub)
{
	for (size_t size = SHORT_STUB_BYTES; size <= LONG_STUB_BYTES; size *= 2) {
		stub->start_vaddr = elf_vaddr - (elf_vaddr - table_vaddr) % size;
		if (decode_stub(elf, size, stub))
			return true;
	}
	return false;
}

const struct plt_machine plt_x86_64 = { EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT,
					R_X86_64_IRELATIVE, find_stub };
const struct plt_machine plt_i386 = { EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE,
				      find_stub };
