#include "runtime/dotnet/image.h"

#include "base/macros.h"

#define DOS_MAGIC 0x5a4d
#define DOS_PE_HEADER 60
#define PE_MAGIC 0x4550
#define PE_SECTION_COUNT 6
#define PE_OPTIONAL_SIZE 20
#define PE_OPTIONAL 24
#define OPTIONAL_MAGIC_64 0x20b
#define OPTIONAL_CLR_HEADER_32 208
#define OPTIONAL_CLR_HEADER_64 224
#define CLR_METADATA 8
#define MAX_SECTIONS 96

struct section {
	char name[8];
	uint32_t size, rva, file_size, file_offset, unused[4];
};

struct image {
	struct live_reader *reader;
	uint64_t base, sections, section_count;
	bool is_mapped;
};

/* 0 unless a section holds all the bytes. */
static uint64_t address_of(const struct image *image, uint64_t rva, uint64_t size)
{
	for (size_t i = 0; i < MIN(image->section_count, MAX_SECTIONS); i++) {
		struct section section;

		live_reader_copy(image->reader, image->sections + i * sizeof(section), &section,
				 sizeof(section));
		if (rva >= section.rva && rva - section.rva + size <= section.file_size)
			return image->base +
			       (image->is_mapped ? rva : rva - section.rva + section.file_offset);
	}
	return 0;
}

struct dotnet_span dotnet_image_metadata(struct live_reader *reader, uint64_t base, bool is_mapped)
{
	uint64_t header = base + live_reader_uint(reader, base + DOS_PE_HEADER, 4);

	if (live_reader_uint(reader, base, 2) != DOS_MAGIC ||
	    live_reader_uint(reader, header, 4) != PE_MAGIC)
		return (struct dotnet_span){ 0 };

	uint64_t optional = header + PE_OPTIONAL;
	const struct image image = {
		reader, base, optional + live_reader_uint(reader, header + PE_OPTIONAL_SIZE, 2),
		live_reader_uint(reader, header + PE_SECTION_COUNT, 2), is_mapped
	};
	uint64_t directory = optional + (live_reader_uint(reader, optional, 2) == OPTIONAL_MAGIC_64
						 ? OPTIONAL_CLR_HEADER_64
						 : OPTIONAL_CLR_HEADER_32);
	uint64_t clr = address_of(&image, live_reader_uint(reader, directory, 4), CLR_METADATA + 8);
	uint64_t rva = live_reader_uint(reader, clr + CLR_METADATA, 4);
	uint64_t size = live_reader_uint(reader, clr + CLR_METADATA + 4, 4);
	uint64_t address = address_of(&image, rva, size);

	return (struct dotnet_span){ address, address ? size : 0 };
}
