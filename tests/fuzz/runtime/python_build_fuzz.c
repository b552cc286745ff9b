/* A file that may be a Python interpreter, and its _Py_DebugOffsets. Short run: 3000 inputs. */
#include "runtime/cpython/build.h"

#include "../fuzz.h"
#include "runtime/cpython/layout.h"

static void check(const struct python_abi *abi)
{
	FUZZ_CHECK(abi->minor_version >= PYTHON_OLDEST_MINOR);
	FUZZ_CHECK(abi->minor_version <= PYTHON_NEWEST_MINOR);
	FUZZ_CHECK(abi->frame_code % 8 == 0 && abi->frame_code < 16 * MIB);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct elf_image elf;
	struct python_abi abi;

	for (unsigned int minor = PYTHON_OLDEST_MINOR; minor <= PYTHON_NEWEST_MINOR; minor++) {
		if (python_layout_from_debug_offsets(minor, cursor_over(data, size), &abi))
			check(&abi);
	}
	if (elf_image_init(&elf, file) == 0 && python_build_is_in(&elf)) {
		struct python_build build = python_build_of(&elf);

		FUZZ_CHECK(memchr(build.version, 0, sizeof(build.version)));
		if (!build.obstacle)
			check(&build.abi);
	}
	elf_image_done(&elf);
	return 0;
}
