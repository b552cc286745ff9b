#include "runtime/v8/build.h"

#include <stdio.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/v8/layout.h"

#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"

#define LAYOUT(...)                    \
	{                              \
		.version = __VA_ARGS__ \
	}

/* What V8's metadata for debuggers lacks, or has under names that change. */
/* clang-format off */
static const struct v8_layout layouts[] = {
	/*     V8    shared  bytecode  code            instructions, deoptimization */
	LAYOUT(1002, 16, 32, 32, 56,   16, 24, 48, 40, 128, 2, 6), /* Node 18 */
	LAYOUT(1103, 16, 32, 32, 54,   16, 24, 48, 56,  16, 2, 6), /* 20 */
	LAYOUT(1204, 16, 32, 24, 64,    8, 16, 48, 52,  32, 2, 6), /* 22 */
	LAYOUT(1306, 24, 40, 24, 64,    8, 16, 52, 56,  32, 3, 7), /* 24 */
	LAYOUT(1401, 24, 40, 24, 64,    8, 16, 52, 56,  32, 3, 7), /* 25 */
	LAYOUT(1406, 24, 40, 24, 64,    8, 16, 52, 56,  32, 3, 7), /* 26 */
};
/* clang-format on */

/* 0 if there is none. One that is 0 may have no bytes in the file. */
static uint16_t constant(const struct elf_image *elf, const char *name)
{
	struct cursor bytes = symbol_tables_export_bytes(elf, name, 0, sizeof(int32_t));

	return (uint16_t)cursor_u32(&bytes);
}

/* Returns whether it has all that is needed. */
static bool read_metadata(const struct elf_image *elf, struct v8_layout *layout)
{
	const struct {
		const char *name;
		__u16 *field;
	} needed[] = {
		{ "v8dbg_class_JSFunction__shared__SharedFunctionInfo", &layout->function_shared },
		{ "v8dbg_class_SharedFunctionInfo__flags__int", &layout->shared_literal_id },
		{ "v8dbg_scopeinfo_idx_first_vars", &layout->scope_first_local },
		{ "v8dbg_CodeKindBaseline", &layout->baseline_kind },
		{ "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
		  &layout->shared_type },
		{ "v8dbg_type_Script__SCRIPT_TYPE", &layout->script_type },
		{ "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", &layout->scope_type },
		{ "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", &layout->bytecode_type },
		{ "v8dbg_type_Code__CODE_TYPE", &layout->code_type },
	};
	bool has_all = constant(elf, "v8dbg_TaggedSize") == sizeof(uint64_t);

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		*needed[i].field = constant(elf, needed[i].name);
		has_all &= *needed[i].field != 0;
	}
	/* The number follows the flags, and the sampler counts on where. */
	layout->shared_literal_id += sizeof(int32_t);
	has_all &= layout->shared_literal_id == layout->shared_script + 20;
	layout->instructions_type =
		constant(elf, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE")
			?: layout->code_type;
	layout->wasm_marker = 2 * constant(elf, "v8dbg_frametype_WasmFrame");
	layout->regexp_marker = 2 * constant(elf, "v8dbg_frametype_IrregexpFrame");
	return has_all;
}

bool v8_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	unsigned int major = constant(elf, VERSION_SYMBOL("major"));
	if (!major)
		return false;

	unsigned int minor = constant(elf, VERSION_SYMBOL("minor"));
	struct v8_layout layout = { 0 };

	snprintf(build->version, sizeof(build->version), "V8 %u.%u", major, minor);
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].version / 100 == major && layouts[i].version % 100 == minor)
			layout = layouts[i];
	}

	layout.node_metadata_vaddr =
		symbol_tables_find_export(elf, "_ZN4node11per_process8metadataE").st_value;
	if (!layout.version)
		build->obstacle = "only those of Node 18, 20, 22 and 24 to 26 are known";
	else if (elf->word_size != 8 || !read_metadata(elf, &layout))
		build->obstacle = "this build's structures are not the usual ones";
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}
