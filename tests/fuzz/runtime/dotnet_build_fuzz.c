/* A file that may hold CoreCLR, and the text of its descriptor. Short run: 2000 inputs */
#include "../../unit/runtime/dotnet/fake_descriptor.h"
#include "../fuzz.h"
#include "runtime/dotnet/build.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct dotnet_layout layout = { 0 };
	struct runtime_build build = { 0 };
	struct elf_image elf;

	if (elf_image_init(&elf, file) == 0 && dotnet_probe(&elf, "/app", &build)) {
		memcpy(&layout, &build.layout, sizeof(layout));
		FUZZ_CHECK(memchr(build.version, 0, sizeof(build.version)));
		FUZZ_CHECK(build.obstacle || (layout.version >= 8 && layout.version <= 10));
	}
	elf_image_done(&elf);
	fake_describe(data, size, &layout);
	return 0;
}
