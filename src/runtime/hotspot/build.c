#include "runtime/hotspot/build.h"

#include <string.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/hotspot/census.h"
#include "runtime/script/tls.h"

#define MAX_SYMBOLS 500000
#define MAX_VARIABLE_BYTES 16

static const char *const symbols[HOTSPOT_VARIABLE_COUNT] = {
#define X(name, symbol) symbol,
	FOR_EACH_HOTSPOT_VARIABLE(X)
#undef X
};

/* Returns a bit for each that is there: an offset in the TLS block may be 0. */
static uint32_t find_variables(const struct elf_image *elf, struct hotspot_variables *variables)
{
	struct symbol_table table = symbol_tables_static(elf);
	struct cursor entries = elf_image_read(
		elf, table.entries, 0,
		MIN(table.entries.size, MAX_SYMBOLS * symbol_tables_entry_size(elf)));
	uint32_t found = 0;

	while (entries.left) {
		GElf_Sym symbol = symbol_tables_read_entry(elf, &entries);
		int type = GELF_ST_TYPE(symbol.st_info);

		if ((type != STT_OBJECT && type != STT_TLS) ||
		    symbol.st_size > MAX_VARIABLE_BYTES || symbol.st_value > UINT32_MAX)
			continue;

		const char *name = symbol_tables_read_name(elf, table.names, symbol.st_name);
		for (int i = 0; i < HOTSPOT_VARIABLE_COUNT; i++) {
			if (strcmp(name, symbols[i]) == 0) {
				variables->vaddrs[i] = (uint32_t)symbol.st_value;
				found |= 1U << i;
			}
		}
	}
	foreign_file_discard(elf->file, table.entries.offset, table.entries.size);
	foreign_file_discard(elf->file, table.names.offset, table.names.size);
	return found;
}

#define BIT(name) (1U << HOTSPOT_##name)

static bool shows_virtual_threads(uint32_t found)
{
	static const uint32_t needed = BIT(CURRENT_THREAD) | BIT(RETURN_BARRIER) |
				       BIT(ENTRY_RETURN) | BIT(HAS_NARROW_OOPS) | BIT(NARROW_BASE) |
				       BIT(NARROW_SHIFT) | BIT(TAIL_FIELD) | BIT(OWNER_FIELD) |
				       BIT(PARENT_FIELD) | BIT(SP_FIELD) | BIT(SIZE_FIELD) |
				       BIT(STACK_FIELD);

	return (found & needed) == needed && found & (BIT(BOTTOM_FIELD) | BIT(ARGUMENTS_FIELD));
}

bool hotspot_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	struct hotspot_variables variables;

	if (!hotspot_is_libjvm(path))
		return false;
	memset(&variables, 0, sizeof(variables));

	uint32_t found = find_variables(elf, &variables);
	if (found & BIT(NARROW_BASE_AND_SHIFT)) {
		uint32_t both = variables.vaddrs[HOTSPOT_NARROW_BASE_AND_SHIFT];

		variables.vaddrs[HOTSPOT_NARROW_BASE] = both;
		variables.vaddrs[HOTSPOT_NARROW_SHIFT] = both + sizeof(uint64_t);
		found |= BIT(NARROW_BASE) | BIT(NARROW_SHIFT);
	}
	variables.has_virtual_threads =
		shows_virtual_threads(found) && script_tls_of(elf, true, &variables.tls);
	build->needs_no_sampler = !variables.has_virtual_threads;
	memcpy(&build->layout, &variables, sizeof(variables));
	return true;
}

struct hotspot_variables hotspot_variables_of(const struct runtime_build *build)
{
	struct hotspot_variables variables;

	_Static_assert(sizeof(variables) <= sizeof(build->layout), "it fits");
	memcpy(&variables, &build->layout, sizeof(variables));
	return variables;
}
