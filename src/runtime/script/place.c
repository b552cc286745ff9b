#include "runtime/script/place.h"

/* As load_elf_binary() works it out. */
static struct program_extent extent_of(const struct elf_image *elf)
{
	struct program_extent extent = { .start_code = UINT64_MAX };

	vector_for_each(segment, &elf->segments) {
		__u64 start = segment->p_vaddr, end = start + segment->p_filesz;

		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_flags & PF_X) {
			extent.start_code = MIN(extent.start_code, start);
			extent.end_code = MAX(extent.end_code, end);
		}
		extent.start_data = MAX(extent.start_data, start);
		extent.end_data = MAX(extent.end_data, end);
	}
	return extent;
}

static struct script_place place_of_program(const struct elf_image *elf)
{
	struct program_extent extent = extent_of(elf);

	return (struct script_place){
		.shape = extent.end_code ? program_shape(foreign_file_size(elf->file), &extent) : 0,
		.code_vaddr = extent.start_code,
	};
}

/* The C library has PT_INTERP too, but holds no runtime. */
static bool is_program(const struct elf_image *elf)
{
	return elf->header.e_type == ET_EXEC || elf_image_segment(elf, PT_INTERP) ||
	       (elf_image_dynamic(elf, DT_FLAGS_1) & DF_1_PIE);
}

struct script_place script_place_of_interpreter(const struct elf_image *elf)
{
	const GElf_Phdr *dynamic = elf_image_segment(elf, PT_DYNAMIC);

	if (is_program(elf))
		return place_of_program(elf);
	/* The top bit belongs to executables. */
	return (struct script_place){ .shape = dynamic && dynamic->p_vaddr <= INT64_MAX
						       ? dynamic->p_vaddr
						       : 0,
				      .is_library = true };
}

struct script_place script_place_of_host(const struct elf_image *elf)
{
	struct script_place place = place_of_program(elf);

	place.debug_vaddr = elf_image_dynamic_vaddr(elf, DT_DEBUG);
	return place.debug_vaddr ? place : (struct script_place){ 0 };
}
