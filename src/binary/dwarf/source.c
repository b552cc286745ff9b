#include "binary/dwarf/source.h"

#include <dwarf.h>
#include <errno.h>

#include "base/clock.h"
#include "binary/dwarf/lines.h"
#include "binary/dwarf/scopes.h"
#include "binary/dwarf/split_files.h"

#define MAX_UNIT_RANGES (4 * MIB)
#define MAX_ORIGINS 8
/* Past either, no further unit is indexed. */
#define MAX_INDEX_BYTES (256 * MIB)
#define MAX_INDEX_CPU_NS (20 * NS_PER_S)

/* About what libdw keeps for a unit that it has seen, and for one whose entries it has read. */
#define LIBDW_SEEN_UNIT_BYTES KIB
#define LIBDW_READ_UNIT_BYTES (8 * KIB)

struct unit {
	Dwarf_Die die;
	enum {
		UNIT_UNREAD,
		UNIT_INDEXED,
		UNIT_REFUSED
	} state;
	bool is_skeleton;
	struct split_unit *split; /* of a skeleton, once it is indexed */
	struct dwarf_scopes scopes;
	struct dwarf_lines lines;
};

struct dwarf_source {
	struct elf_image *elf;
	struct dwarf_file file, alt;
	struct split_files splits;
	VECTOR(struct unit) units;
	struct dwarf_ranges unit_ranges;
	size_t index_bytes;
	uint64_t index_cpu_ns;
	VECTOR(char *) paths; /* of the last answer */
};

DEFINE_AUTO(struct dwarf_source *, dwarf_source_free)

static int load(struct dwarf_file *file, struct elf_image *elf)
{
	int rc = dwarf_file_init(file, elf);

	if (rc == 0 && dwarf_file_has_too_many_units(file)) {
		dwarf_file_done(file);
		rc = -EFBIG;
	}
	elf->is_over_limits |= rc == -EFBIG;
	return rc;
}

/* By the units' own ranges, since clang writes no .debug_aranges. */
static void list_units(struct dwarf_source *source)
{
	size_t budget = MAX_UNIT_RANGES;
	Dwarf_CU *cu = NULL;
	struct unit unit = { 0 };
	uint8_t type;

	/* Asking for the last result, the split unit, would open its file. */
	while (dwarf_get_units(source->file.dwarf, cu, &cu, NULL, &type, &unit.die, NULL) == 0) {
		source->index_bytes += LIBDW_SEEN_UNIT_BYTES;
		unit.is_skeleton = type == DW_UT_skeleton;
		if (type != DW_UT_compile && !unit.is_skeleton)
			continue;
		vector_push(&source->units, unit);
		if (!dwarf_ranges_add(&source->unit_ranges, &source->file, &unit.die,
				      (uint32_t)source->units.count - 1, &budget))
			break;
	}
	dwarf_ranges_sort(&source->unit_ranges);
}

struct dwarf_source *dwarf_source_open(struct elf_image *elf, struct elf_image *alt)
{
	if (!elf_image_section(elf, ".debug_info"))
		return NULL;

	AUTO(dwarf_source_free) struct dwarf_source *source = xzalloc(sizeof(*source));

	source->elf = elf;
	if ((alt && load(&source->alt, alt) == -EIO) || load(&source->file, elf) == -EIO)
		return NULL;
	if (!source->file.dwarf) {
		dwarf_file_done(&source->alt);
		return TAKE(source);
	}
	if (source->alt.dwarf)
		dwarf_setalt(source->file.dwarf, source->alt.dwarf);
	list_units(source);
	return TAKE(source);
}

void dwarf_source_set_finder(struct dwarf_source *source, struct split_finder *finder)
{
	source->splits.finder = finder;
}

bool dwarf_source_has_split_files(const struct dwarf_source *source)
{
	return split_files_are_held(&source->splits);
}

static void forget_paths(struct dwarf_source *source)
{
	vector_for_each(path, &source->paths)
		free(*path);
	source->paths.count = 0;
}

void dwarf_source_free(struct dwarf_source *source)
{
	if (!source)
		return;
	forget_paths(source);
	vector_done(&source->paths);
	vector_for_each(unit, &source->units) {
		dwarf_scopes_done(&unit->scopes);
		dwarf_lines_done(&unit->lines);
		free(unit->split);
	}
	split_files_done(&source->splits);
	vector_done(&source->units);
	vector_done(&source->unit_ranges);
	dwarf_file_done(&source->file);
	dwarf_file_done(&source->alt);
	free(source);
}

size_t dwarf_source_memory_bytes(const struct dwarf_source *source)
{
	return sizeof(*source) + source->file.image_bytes + source->alt.image_bytes +
	       split_files_memory_bytes(&source->splits) +
	       source->units.capacity * sizeof(struct unit) +
	       source->unit_ranges.capacity * sizeof(struct dwarf_range) + source->index_bytes;
}

/* A skeleton has lines, but alone they could be those of a function that was inlined. */
static bool index_scopes(struct dwarf_source *source, struct unit *unit)
{
	struct split_unit split;

	if (!unit->is_skeleton)
		return dwarf_scopes_init(&unit->scopes, &source->file, &unit->die, NULL);

	READ_SCOPE(reads);
	if (!split_files_find(&source->splits, &source->file, &unit->die, &split)) {
		if (reads.rc)
			unit->state = UNIT_UNREAD;
		return false;
	}
	unit->split = xmemdup(&split, sizeof(split));
	return dwarf_scopes_init(&unit->scopes, &source->file, &unit->split->die, unit->split);
}

static void index_unit(struct dwarf_source *source, struct unit *unit)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	unit->state = UNIT_REFUSED;
	if (source->index_bytes > MAX_INDEX_BYTES || source->index_cpu_ns > MAX_INDEX_CPU_NS) {
		source->elf->is_over_limits = true;
		return;
	}
	if (index_scopes(source, unit)) {
		unit->state = UNIT_INDEXED;
		dwarf_lines_init(&unit->lines, &source->file,
				 dwarf_die_number(&unit->die, DW_AT_stmt_list, UINT64_MAX),
				 dwarf_die_string(&unit->die, DW_AT_comp_dir));
	}
	if (unit->state == UNIT_UNREAD)
		return;
	source->index_bytes += LIBDW_READ_UNIT_BYTES + dwarf_scopes_memory_bytes(&unit->scopes) +
			       dwarf_lines_memory_bytes(&unit->lines);
	source->index_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static const char *string_of(const struct unit *unit, Dwarf_Die *die, unsigned int name)
{
	return unit->split ? split_unit_string(unit->split, die, name)
			   : dwarf_die_string(die, name);
}

/*
 * Only a linkage name tells a function's namespace and class. dwarf_attr_integrate() would follow
 * the references for us, but it also looks for split units.
 */
static const char *function_name(const struct unit *unit, Dwarf_Die die)
{
	const char *plain = NULL;

	for (int i = 0; i < MAX_ORIGINS; i++) {
		const char *linkage = string_of(unit, &die, DW_AT_linkage_name);
		Dwarf_Attribute origin;

		if (linkage || (linkage = string_of(unit, &die, DW_AT_MIPS_linkage_name)))
			return linkage;
		if (!plain)
			plain = string_of(unit, &die, DW_AT_name);
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &origin) &&
		    !dwarf_attr(&die, DW_AT_specification, &origin))
			break;
		/* Another split unit has other tables of strings. */
		if ((unit->split && origin.form == DW_FORM_ref_addr) ||
		    !dwarf_formref_die(&origin, &die))
			break;
	}
	return plain;
}

static struct source_frame frame_at_line(struct dwarf_source *source, const struct unit *unit,
					 uint64_t file, uint64_t line)
{
	char *path = line && line <= UINT32_MAX ? dwarf_lines_path(&unit->lines, file) : NULL;

	if (!path)
		return (struct source_frame){ 0 };
	vector_push(&source->paths, path);
	return (struct source_frame){ .file = path, .line = (uint32_t)line };
}

size_t dwarf_source_at(struct dwarf_source *source, uint64_t elf_vaddr,
		       struct source_frame frames[SOURCE_MAX_FRAMES])
{
	const struct dwarf_range *range = dwarf_ranges_find(&source->unit_ranges, elf_vaddr);
	struct unit *unit = range ? &source->units.items[range->owner] : NULL;

	if (unit && unit->state == UNIT_UNREAD)
		index_unit(source, unit);
	if (!unit || unit->state != UNIT_INDEXED)
		return 0;
	forget_paths(source);

	/* Of a chain that is too long, the first call left out gives the line of the last kept. */
	uint32_t chain[SOURCE_MAX_FRAMES + 1];
	size_t depth = dwarf_scopes_at(&unit->scopes, elf_vaddr, chain, ARRAY_SIZE(chain));
	struct dwarf_line row = dwarf_lines_at(&unit->lines, elf_vaddr);
	struct source_frame frame = frame_at_line(source, unit, row.file, row.line);
	size_t count = 0;

	/* Assembly has lines, and may have no functions. */
	if (!depth && frame.line)
		frames[count++] = frame;
	while (depth--) {
		Dwarf_Die die;

		if (!dwarf_offdie((unit->split ? unit->split->file : &source->file)->dwarf,
				  chain[depth], &die))
			return 0;
		frame.function = function_name(unit, die);
		if (depth < SOURCE_MAX_FRAMES)
			frames[count++] = frame;
		frame = frame_at_line(source, unit,
				      dwarf_die_number(&die, DW_AT_call_file, UINT64_MAX),
				      dwarf_die_number(&die, DW_AT_call_line, 0));
	}
	return count;
}
