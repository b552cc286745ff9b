#include "binary/binary.h"

#include <errno.h>
#include <stdatomic.h>

#include "binary/cfi/program.h"
#include "binary/cfi/table.h"
#include "binary/debug_files.h"
#include "binary/dwarf/source.h"
#include "binary/dwarf/split_files.h"
#include "binary/go/table.h"
#include "binary/symbols/plt_index.h"
#include "binary/symbols/symbol_index.h"
#include "binary/symbols/symbol_tables.h"

/* Past this, code that follows a label more likely comes from a stripped object file. */
#define MAX_LABEL_REACH (4 * KIB)
#define LARGE_NAMES_BYTES (512 * KIB)
#define LARGE_CODE_BYTES (8 * MIB)

struct binary {
	_Atomic(uint64_t) id;
	uint64_t entry_vaddr;
	char build_id[ELF_BUILD_ID_TEXT_BYTES];
	struct elf_image elf;
	struct go_table *go_frames;
	bool is_other_go; /* too old for its table to be read, or built by gccgo */

	/* The locks are taken in this order. */
	pthread_mutex_t names_lock;
	struct debug_files debug_files;
	struct go_table *go;
	struct dwarf_source *dwarf;
	struct split_finder *split_finder;
	bool has_no_dwarf;

	/* The unwinder needs a symbol now and then, and must not wait while DWARF is loaded. */
	pthread_mutex_t symbols_lock;
	struct symbol_index symbols;
	struct plt_index plt;
	struct arena symbol_names; /* they outlast the index, which a debug file replaces */

	pthread_mutex_t cfi_lock;
	struct cfi_table eh_frame, debug_frame;
};

/* These tables come from a debug file if there is one, and so start again when one arrives. */
static void init_debug_tables(struct binary *binary)
{
	static atomic_uint_fast64_t last_id;
	struct debug_files *files = &binary->debug_files;

	binary->id = ++last_id;
	cfi_table_init(&binary->debug_frame, debug_files_holder(files, ".debug_frame"), true);
	symbol_index_init(&binary->symbols, &binary->elf, debug_files_holder(files, ".symtab"),
			  &binary->symbol_names);
	binary->has_no_dwarf = false;
}

static void free_debug_tables(struct binary *binary)
{
	if (binary->dwarf)
		dwarf_source_free(TAKE(binary->dwarf));
	symbol_index_done(&binary->symbols);
	cfi_table_done(&binary->debug_frame);
}

static bool has_writable_segment(const struct elf_image *elf)
{
	vector_for_each(segment, &elf->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
			return true;
	return false;
}

static uint64_t find_entry_vaddr(const struct elf_image *elf)
{
	/*
	 * Some linkers give a library the start of its code as an entry point. That of the 32-bit
	 * vDSO, which unlike a loader has no data, is the way into every system call.
	 */
	if (elf->header.e_type == ET_DYN && !elf_image_segment(elf, PT_INTERP) &&
	    (elf_image_dynamic(elf, DT_NEEDED) || !has_writable_segment(elf)))
		return 0;
	return elf->header.e_entry;
}

/* A debug file may keep the binary's segments, whose offsets then lead to other bytes. */
static void forget_absent_segments(struct elf_image *elf)
{
	bool lacks_code = false;

	vector_for_each(section, &elf->sections)
		lacks_code |= section->header.sh_type == SHT_NOBITS &&
			      strcmp(section->name, ".text") == 0;
	if (lacks_code)
		elf->segments.count = 0;
}

static int open_file(struct foreign_file *file, bool is_for_names, struct binary **out)
{
	AUTO(binary_free) struct binary *binary = xzalloc(sizeof(*binary));
	READ_SCOPE(reads);

	binary->names_lock = binary->cfi_lock =
		(pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	binary->symbols_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

	int rc = elf_image_init(&binary->elf, file);
	if (rc < 0)
		return rc;
	if (!is_for_names && !elf_image_segment(&binary->elf, PT_LOAD))
		return -ENOEXEC;

	elf_build_id_text(elf_image_build_id(&binary->elf), binary->build_id);
	if (is_for_names)
		forget_absent_segments(&binary->elf);
	binary->entry_vaddr = find_entry_vaddr(&binary->elf);
	binary->go = go_table_open(&binary->elf);
	if (reads.rc)
		return -EIO;

	binary->go_frames = binary->go ? go_table_copy(binary->go) : NULL;
	binary->is_other_go = !binary->go && (elf_image_section(&binary->elf, ".note.go.buildid") ||
					      elf_image_section(&binary->elf, ".go_export"));
	cfi_table_init(&binary->eh_frame, &binary->elf, false);
	plt_index_init(&binary->plt, &binary->elf);
	debug_files_init(&binary->debug_files, &binary->elf);
	init_debug_tables(binary);
	*out = TAKE(binary);
	return 0;
}

int binary_open(struct foreign_file *file, struct binary **out)
{
	return open_file(file, false, out);
}

int binary_open_for_names(struct foreign_file *file, struct binary **out)
{
	return open_file(file, true, out);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	go_table_free(binary->go);
	go_table_free(binary->go_frames);
	free_debug_tables(binary);
	if (binary->split_finder)
		binary->split_finder->free(binary->split_finder);
	debug_files_done(&binary->debug_files);
	plt_index_done(&binary->plt);
	arena_done(&binary->symbol_names);
	cfi_table_done(&binary->eh_frame);
	elf_image_done(&binary->elf);
	pthread_mutex_destroy(&binary->names_lock);
	pthread_mutex_destroy(&binary->symbols_lock);
	pthread_mutex_destroy(&binary->cfi_lock);
	free(binary);
}

uint64_t binary_id(const struct binary *binary)
{
	return binary->id;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->build_id[0] ? binary->build_id : NULL;
}

uint64_t binary_export_vaddr(struct binary *binary, const char *name)
{
	return symbol_tables_find_export(&binary->elf, name).st_value;
}

struct cursor binary_constant(struct binary *binary, const char *name, uint64_t least_bytes,
			      uint64_t most_bytes)
{
	GElf_Sym symbol = symbol_tables_find_any(&binary->elf, name,
						 (struct size_range){ least_bytes, most_bytes });

	if (!symbol.st_value)
		return (struct cursor){ .failed = true };
	return elf_image_read(&binary->elf, elf_image_range_from(&binary->elf, symbol.st_value), 0,
			      MIN(symbol.st_size, most_bytes));
}

/* Segments may share a page of the file, so the byte's own offset decides, not its mapping's. */
bool binary_vaddr_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *elf_vaddr)
{
	bool found = false;

	vector_for_each(segment, &binary->elf.segments) {
		if (segment->p_type != PT_LOAD ||
		    file_offset - segment->p_offset >= segment->p_filesz)
			continue;
		*elf_vaddr = segment->p_vaddr + (file_offset - segment->p_offset);
		found = true;
		if (segment->p_flags & PF_X)
			break;
	}
	return found;
}

/* Without an FDE, *gap_vaddr is where the code that has none begins. */
static int find_fde(struct binary *binary, uint64_t elf_vaddr, struct fde *fde, uint64_t *gap_vaddr)
{
	struct cfi_table *tables[] = { &binary->eh_frame, &binary->debug_frame };
	int result = -ENOENT;

	LOCK_SCOPE(&binary->cfi_lock);
	*gap_vaddr = 0;
	for (size_t i = 0; i < ARRAY_SIZE(tables) && result != -EIO; i++) {
		int rc = cfi_table_find_nearest(tables[i], elf_vaddr, fde);

		if (rc == 0 && elf_vaddr - fde->start_vaddr < fde->size)
			return 0;
		if (rc == 0)
			*gap_vaddr = MAX(*gap_vaddr, fde->start_vaddr + fde->size);
		else if (rc != -ENOENT)
			result = rc;
	}
	return result;
}

uint64_t binary_cfi_gap_at(struct binary *binary, uint64_t elf_vaddr)
{
	struct fde fde;
	uint64_t gap_vaddr;

	return find_fde(binary, elf_vaddr, &fde, &gap_vaddr) == -ENOENT ? gap_vaddr : 0;
}

int binary_cfi_at(struct binary *binary, uint64_t elf_vaddr, struct cfi_row *row)
{
	struct fde fde;
	uint64_t gap_vaddr;

	LOCK_SCOPE(&binary->cfi_lock); /* a debug file that comes may free the FDE */
	int rc = find_fde(binary, elf_vaddr, &fde, &gap_vaddr);
	return rc < 0 ? rc : cfi_program_run(&fde, elf_vaddr, row);
}

/* For code without an FDE: whether all signs are that no other function begins in between. */
static bool label_reaches(const struct binary *binary, const struct elf_symbol *label,
			  uint64_t elf_vaddr, uint64_t gap_vaddr)
{
	if (label->start_vaddr == elf_vaddr)
		return true;

	const GElf_Shdr *section = elf_image_code_section(&binary->elf, elf_vaddr);
	return label->next_is_known && section && label->start_vaddr >= section->sh_addr &&
	       label->start_vaddr >= gap_vaddr && elf_vaddr - label->start_vaddr < MAX_LABEL_REACH;
}

pthread_mutex_t *binary_names_lock(struct binary *binary)
{
	return &binary->names_lock;
}

static struct binary_function function_by_symbols(struct binary *binary, uint64_t elf_vaddr)
{
	struct binary_function found;

	LOCK_SCOPE(&binary->symbols_lock);
	if (plt_index_find(&binary->plt, &binary->symbols, elf_vaddr, &found))
		return found;

	struct elf_symbol symbol = symbol_index_find(&binary->symbols, elf_vaddr);
	struct binary_function named = { symbol.start_vaddr, .name = symbol.name,
					 .is_label = !symbol.is_sized };

	if (symbol.is_sized)
		return named;

	struct fde fde;
	uint64_t gap_vaddr;
	int rc = find_fde(binary, elf_vaddr, &fde, &gap_vaddr);

	if (rc == 0 && symbol.name && symbol.start_vaddr >= fde.start_vaddr)
		return named;
	if (rc == 0)
		return (struct binary_function){ .start_vaddr = fde.start_vaddr };
	if (rc == -ENOENT && symbol.name && label_reaches(binary, &symbol, elf_vaddr, gap_vaddr))
		return named;
	return (struct binary_function){ .start_vaddr = elf_vaddr };
}

struct binary_function binary_function_at(struct binary *binary, uint64_t elf_vaddr)
{
	struct binary_function found;

	if (binary->go) {
		LOCK_SCOPE(&binary->names_lock);
		if (go_table_function_at(binary->go, elf_vaddr, &found))
			return found;
	}
	found = function_by_symbols(binary, elf_vaddr);
	found.is_go = binary->is_other_go;
	return found;
}

static void open_dwarf(struct binary *binary)
{
	struct debug_files *files = &binary->debug_files;
	READ_SCOPE(reads);

	binary->dwarf = dwarf_source_open(debug_files_holder(files, ".debug_info"),
					  files->alt.file ? &files->alt : NULL);
	if (binary->dwarf)
		dwarf_source_set_finder(binary->dwarf, binary->split_finder);
	/* After a refusal it would be read up to that point again, for each address. */
	binary->has_no_dwarf = !binary->dwarf && reads.rc != -EIO;
}

size_t binary_source_at(struct binary *binary, uint64_t elf_vaddr,
			struct source_frame frames[SOURCE_MAX_FRAMES])
{
	LOCK_SCOPE(&binary->names_lock);
	size_t count = binary->go ? go_table_source_at(binary->go, elf_vaddr, frames) : 0;

	if (!count && !binary->dwarf && !binary->has_no_dwarf)
		open_dwarf(binary);
	return count || !binary->dwarf ? count : dwarf_source_at(binary->dwarf, elf_vaddr, frames);
}

size_t binary_go_source_at(struct binary *binary, uint64_t elf_vaddr,
			   struct source_frame frames[SOURCE_MAX_FRAMES])
{
	if (!binary->go || !go_table_has_start_lines(binary->go))
		return 0;

	LOCK_SCOPE(&binary->names_lock);
	return go_table_source_at(binary->go, elf_vaddr, frames);
}

struct go_table *binary_go_table(struct binary *binary)
{
	return binary->go_frames;
}

bool binary_wants_debug_file(struct binary *binary, bool for_source, struct debug_wish *wish)
{
	return debug_files_want(&binary->debug_files, for_source, wish);
}

int binary_offer_debug_file(struct binary *binary, struct foreign_file *file)
{
	LOCK_SCOPE(&binary->names_lock);
	int rc = debug_files_offer(&binary->debug_files, file);

	if (rc < 0)
		return rc;
	pthread_mutex_lock(&binary->symbols_lock);
	pthread_mutex_lock(&binary->cfi_lock);
	free_debug_tables(binary);
	init_debug_tables(binary);
	pthread_mutex_unlock(&binary->cfi_lock);
	pthread_mutex_unlock(&binary->symbols_lock);
	return 0;
}

bool binary_may_be_split(struct binary *binary)
{
	return split_files_may_be_needed(debug_files_holder(&binary->debug_files, ".debug_info"));
}

void binary_set_split_finder(struct binary *binary, struct split_finder *finder)
{
	binary->split_finder = finder;
}

bool binary_is_code(const struct binary *binary, uint64_t elf_vaddr)
{
	return elf_image_code_segment(&binary->elf, elf_vaddr) != NULL;
}

struct cursor binary_bytes_from(struct binary *binary, uint64_t elf_vaddr, size_t max_len)
{
	struct file_range range = elf_image_range_from(&binary->elf, elf_vaddr);

	return elf_image_read(&binary->elf, range, 0, MIN(max_len, range.size));
}

struct cursor binary_code_from(struct binary *binary, uint64_t elf_vaddr, size_t max_len)
{
	if (!binary_is_code(binary, elf_vaddr))
		return (struct cursor){ .failed = true };
	return binary_bytes_from(binary, elf_vaddr, max_len);
}

uint64_t binary_entry_vaddr(const struct binary *binary)
{
	return binary->entry_vaddr;
}

/* What instructions and unwind tables have told is in the unwinder's caches. */
static bool is_trimmed(const struct elf_section *section, enum trim trim)
{
	if (section->header.sh_flags & SHF_EXECINSTR)
		return trim == TRIM_ALL_PARTS || section->header.sh_size >= LARGE_CODE_BYTES;
	return trim == TRIM_ALL_PARTS && (strcmp(section->name, ".eh_frame") == 0 ||
					  strcmp(section->name, ".eh_frame_hdr") == 0);
}

void binary_trim(struct binary *binary, enum trim trim)
{
	symbol_index_trim(&binary->symbols, trim == TRIM_ALL_PARTS ? 0 : LARGE_NAMES_BYTES);
	if (trim == TRIM_ALL_PARTS)
		symbol_index_forget_names(&binary->symbols);
	if (binary->go && trim == TRIM_ALL_PARTS)
		go_table_trim(binary->go);
	vector_for_each(section, &binary->elf.sections) {
		if (is_trimmed(section, trim))
			foreign_file_empty(binary->elf.file, section->header.sh_offset,
					   section->header.sh_size);
	}
}

bool binary_has_debug_file(const struct binary *binary)
{
	return binary->debug_files.debug.file || binary->debug_files.alt.file ||
	       (binary->dwarf && dwarf_source_has_split_files(binary->dwarf));
}

bool binary_is_over_limits(const struct binary *binary)
{
	return binary->elf.is_over_limits || binary->debug_files.debug.is_over_limits ||
	       binary->debug_files.alt.is_over_limits || binary->eh_frame.is_over_limits ||
	       binary->debug_frame.is_over_limits;
}

size_t binary_memory_bytes(const struct binary *binary)
{
	return sizeof(*binary) + binary->symbol_names.bytes + elf_image_memory_bytes(&binary->elf) +
	       cfi_table_memory_bytes(&binary->eh_frame) +
	       cfi_table_memory_bytes(&binary->debug_frame) +
	       symbol_index_memory_bytes(&binary->symbols) + plt_index_memory_bytes(&binary->plt) +
	       debug_files_memory_bytes(&binary->debug_files) +
	       (binary->go ? go_table_memory_bytes(binary->go) : 0) +
	       (binary->dwarf ? dwarf_source_memory_bytes(binary->dwarf) : 0);
}
