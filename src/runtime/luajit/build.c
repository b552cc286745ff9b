#include "runtime/luajit/build.h"

#include <stdio.h>

#include "binary/cfi/table.h"
#include "binary/symbols/symbol_tables.h"
#include "runtime/luajit/builtins.h"

#define MAX_CONSTANT_BYTES (8 * MIB)
#define CALLER_BYTES 512
#define MIN_INTERPRETER_BYTES (8 * KIB)
#define MAX_INTERPRETER_BYTES (64 * KIB)
#define ARM64_OFFSET_MASK 0x3ffc00

#define BYTES(text) text, sizeof(text) - 1

_Static_assert(sizeof(struct luajit_layout) <= sizeof(struct script_layout), "it fits");

/* From the first match on, or a failed cursor. */
static struct cursor find(struct cursor within, const void *bytes, size_t size)
{
	const uint8_t *found = within.left ? memmem(within.pos, within.left, bytes, size) : NULL;

	return cursor_from(within, found ? (size_t)(found - within.pos) : SIZE_MAX);
}

static void read_version(struct cursor constants, char version[RUNTIME_VERSION_SIZE])
{
	while (!version[0] && !(constants = find(constants, BYTES("LuaJIT "))).failed) {
		cursor_skip(&constants, strlen("LuaJIT "));

		char text[RUNTIME_VERSION_SIZE] = "";
		struct cursor rest = constants;

		cursor_copy(&rest, text, MIN(rest.left, sizeof(text) - 1));
		text[strspn(text, "0123456789.-abcdefghijklmnopqrstuvwxyzROLING")] = 0;
		if (text[0] >= '1' && text[0] <= '9' && text[1] == '.')
			memcpy(version, text, sizeof(text));
	}
}

/* If a call or a jump starts there; or 0. */
static uint64_t branch_target(struct cursor code, uint64_t vaddr)
{
	if (HAS_LINK_REGISTER) {
		uint32_t bits = cursor_u32(&code);

		return vaddr % 4 == 0 && (bits >> 26 & 31) == 5
			       ? vaddr + (uint64_t)((int32_t)(bits << 6) / 16)
			       : 0;
	}
	return (cursor_u8(&code) | 1) == 0xe9 ? vaddr + 5 + (uint64_t)(int32_t)cursor_u32(&code)
					      : 0;
}

/* It has no symbol in a stripped file. But it has one unwind entry, which lua_call() leads into. */
static struct cursor find_interpreter(const struct elf_image *elf, struct luajit_layout *layout)
{
	GElf_Sym caller = symbol_tables_find_export(elf, "lua_call");
	struct cursor code = elf_image_read(elf, elf_image_range_from(elf, caller.st_value), 0,
					    MIN(caller.st_size, CALLER_BYTES));
	struct cfi_table table;
	struct fde fde;

	cfi_table_init(&table, elf, false);
	for (size_t at = 0; at < code.left && !layout->interpreter_bytes; at++) {
		uint64_t target = branch_target(cursor_from(code, at), caller.st_value + at);

		if (target && cfi_table_find_nearest(&table, target, &fde) == 0 &&
		    target - fde.start_vaddr < fde.size && fde.size >= MIN_INTERPRETER_BYTES &&
		    fde.size <= MAX_INTERPRETER_BYTES) {
			layout->interpreter_vaddr = fde.start_vaddr;
			layout->interpreter_bytes = (uint32_t)fde.size;
		}
	}
	cfi_table_done(&table);
	return elf_image_read(elf, elf_image_range_from(elf, layout->interpreter_vaddr), 0,
			      layout->interpreter_bytes);
}

/* The code that enters a trace has both of the offsets that vary. It comes to be the sample. */
static bool read_x86_offsets(struct cursor code, struct luajit_layout *layout)
{
	/* mov rax, [rcx+rax*8]; mov rax, [rax+88]; mov rbp, [rsp+16]; mov [r14+N], rdx */
	static const char entering[] =
		"\x48\x8b\x04\xc1\x48\x8b\x40\x58\x48\x8b\x6c\x24\x10\x49\x89\x96";
	/* mov r14, [rbp+16]; add r14, N */
	static const char anchoring[] = "\x4c\x8b\x75\x10\x49\x81\xc6";
	struct cursor at_trace = find(code, BYTES(entering));
	struct cursor at_anchor = find(code, BYTES(anchoring));

	layout->sample_offset = (uint32_t)(code.left - at_trace.left - 4);
	at_trace = cursor_from(code, layout->sample_offset);
	cursor_skip(&at_anchor, sizeof(anchoring) - 1);

	uint32_t anchor = cursor_u32(&at_anchor), activity = LUAJIT_GLOBAL_ACTIVITY - anchor;
	uint8_t setting[] = "\x41\xc7\x86....\xff\xff\xff\xff"; /* mov dword [r14+N], -1 */

	memcpy(setting + 3, &activity, sizeof(activity));
	layout->global_anchor = (uint16_t)anchor;
	layout->global_traces = (uint16_t)(anchor + cursor_u32(&at_trace));
	cursor_skip(&at_trace, sizeof(entering) - 1);
	layout->global_trace_base = (uint16_t)(anchor + cursor_u32(&at_trace));
	return !at_trace.failed && !at_anchor.failed && !find(code, BYTES(setting)).failed;
}

static bool read_arm64_offsets(struct cursor code, struct luajit_layout *layout)
{
	const uint32_t load_trace = 0xf87c781c; /* ldr x28, [x0, x28, lsl #3] */
	const uint32_t load_thread = 0xf9400bf7; /* ldr x23, [sp, #16] */
	bool sets_activity = false;

	layout->sample_offset = (uint32_t)(code.left - find(code, &load_trace, 4).left - 8);

	struct cursor around = cursor_from(code, layout->sample_offset);
	for (int i = 0; i < 6; i++) {
		uint32_t bits = cursor_u32(&around);
		uint16_t offset = (uint16_t)(8 * ((bits & ARM64_OFFSET_MASK) >> 10));

		if ((bits & ~ARM64_OFFSET_MASK) == 0xf94002c0) /* ldr x0, [x22, #N] */
			layout->global_traces = offset;
		if ((bits & ~ARM64_OFFSET_MASK) == 0xf90002d3) /* str x19, [x22, #N] */
			layout->global_trace_base = offset;
		sets_activity |= (bits & ~31U) == 0xb900bac0; /* str wN, [x22, #184] */
	}
	return sets_activity && layout->global_traces && layout->global_trace_base &&
	       !find(code, &load_thread, 4).failed;
}

static bool read_layout(const struct elf_image *elf, struct luajit_layout *layout)
{
	struct cursor code = find_interpreter(elf, layout);

	if (elf->header.e_machine != (HAS_LINK_REGISTER ? EM_AARCH64 : EM_X86_64) ||
	    !(HAS_LINK_REGISTER ? read_arm64_offsets : read_x86_offsets)(code, layout))
		return false;
	code = cursor_from(code, layout->sample_offset);
	layout->sample = cursor_u64(&code);
	return true;
}

bool luajit_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	if (!symbol_tables_find_export(elf, "luaopen_jit").st_value)
		return false;

	const GElf_Shdr *section = elf_image_section(elf, ".rodata");
	struct cursor constants =
		section ? foreign_file_read(elf->file, section->sh_offset,
					    MIN(section->sh_size, MAX_CONSTANT_BYTES))
			: cursor_over("", 0);
	struct luajit_layout layout;

	memset(&layout, 0, sizeof(layout)); /* layouts are compared as bytes */
	read_version(constants, build->version);
	if (strncmp(build->version, "2.1.", 4) != 0)
		build->obstacle = "only 2.1 is known";
	/* That library is as old as the snapshots that know their place in the code. */
	else if (find(constants, BYTES("string.buffer")).failed)
		build->obstacle = "builds from before March 2021 are not known";
	else if (elf->word_size != 8 || !read_layout(elf, &layout))
		build->obstacle = "only builds with the JIT and 64-bit references are known";
	else
		luajit_builtins_locate(constants, section->sh_addr, &layout);
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}
