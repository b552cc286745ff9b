#include "runtime/perl/build.h"

#include <stdio.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/perl/versions.h"
#include "runtime/script/tls.h"

static uint64_t vaddr_of(const struct elf_image *elf, const char *name)
{
	return symbol_tables_find_export(elf, name).st_value;
}

static unsigned int byte_of(const struct elf_image *elf, const char *name)
{
	struct cursor bytes = symbol_tables_export_bytes(elf, name, 0, 1);

	return cursor_u8(&bytes);
}

/* Returns whether the file exports what a walk starts from. */
static bool find_variables(const struct elf_image *elf, struct perl_layout *layout)
{
	layout->thread_key_vaddr = vaddr_of(elf, "PL_thr_key");
	if (!layout->thread_key_vaddr) {
		layout->statement = vaddr_of(elf, "PL_curcop");
		layout->stack = vaddr_of(elf, "PL_curstackinfo");
		layout->saved = vaddr_of(elf, "PL_savestack");
		return layout->statement && layout->stack && layout->saved;
	}

	GElf_Sym own = symbol_tables_find_export(elf, "PL_current_context");
	layout->own_interpreter = own.st_value;
	if (GELF_ST_TYPE(own.st_info) != STT_TLS ||
	    !script_tls_of(elf, script_place_of_interpreter(elf).is_library, &layout->tls))
		layout->tls = (struct script_tls){ 0 };
	layout->first_interpreter_vaddr = vaddr_of(elf, "PL_curinterp");
	return layout->first_interpreter_vaddr;
}

bool perl_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	if (!vaddr_of(elf, "Perl_runops_standard") || !vaddr_of(elf, "PL_revision"))
		return false;

	unsigned int revision = byte_of(elf, "PL_revision"), version = byte_of(elf, "PL_version");
	const struct perl_layout *known = revision == 5 ? perl_layout_of(version) : NULL;
	struct perl_layout layout = known ? *known : (struct perl_layout){ 0 };

	snprintf(build->version, sizeof(build->version), "%u.%u.%u", revision, version,
		 byte_of(elf, "PL_subversion"));
	if (!known)
		build->obstacle = "only the stable releases 5.32 to 5.44 are known";
	else if (elf->word_size != 8)
		build->obstacle = "32-bit builds are not known";
	else if (!find_variables(elf, &layout))
		build->obstacle = "builds with multiplicity but no threads are not known";
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}
