/* A file that may hold BEAM. Short run: 3000 inputs */
#include "../fuzz.h"
#include "runtime/beam/build.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct runtime_build build = { 0 };
	struct elf_image elf;

	if (elf_image_init(&elf, file) == 0 && beam_probe(&elf, "/app", &build))
		FUZZ_CHECK(build.version[0] && memchr(build.version, 0, sizeof(build.version)));
	fuzz_touch_string(build.obstacle);
	elf_image_done(&elf);
	return 0;
}
